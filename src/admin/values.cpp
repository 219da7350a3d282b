#include "admin/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace cistern::admin {
namespace {

template <typename Number>
std::optional<Cell> parse(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional<Cell>(value) : std::nullopt;
}

std::optional<Cell> parse_boolean(std::string_view text) {
  constexpr std::array<std::string_view, 10> words{"0", "1", "f", "t", "false", "true", "off", "on", "no", "yes"};
  const auto* const found = std::ranges::find(words, rules::lower_case(text));
  return found == words.end() ? std::nullopt : std::optional(number((found - words.begin()) % 2));
}

}  // namespace

std::string to_text(const Cell& cell) {
  if (const auto* const integer = std::get_if<std::int64_t>(&cell)) return std::to_string(*integer);
  if (const auto* const real = std::get_if<double>(&cell)) return fmt::to_string(*real);
  return is_null(cell) ? std::string() : std::get<std::string>(cell);
}

std::optional<Cell> convert(const Cell& cell, Type type) {
  if (is_null(cell)) return cell;
  std::string text = to_text(cell);
  switch (type) {
    case Type::integer: return parse<std::int64_t>(text);
    case Type::real: return parse<double>(text);
    case Type::boolean: return parse_boolean(text);
    case Type::text: break;
  }
  return text;
}

Cell fit(const Cell& cell, const Column& column) {
  if (std::optional<Cell> converted = convert(cell, column.type)) return std::move(*converted);
  constexpr std::array wanted{"text", "a whole number", "a number", "true or false"};
  throw rules::Mistake(fmt::format("{}: expected {}, not {}", column.name,
                                   wanted.at(static_cast<std::size_t>(column.type)), rules::quote(to_text(cell))));
}

}  // namespace cistern::admin
