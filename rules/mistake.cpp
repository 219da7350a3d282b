#include "rules/mistake.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace cistern::rules {
namespace {

constexpr std::size_t longest_quote = 100;

char lower(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter; }

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U; }

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string quote(std::string_view text) {
  std::size_t length = std::min(text.size(), longest_quote);
  while (length > 0 && length < text.size() && continues_character(text[length])) --length;
  std::string quoted = "\"";
  for (const char letter : text.substr(0, length)) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < 0x20 || byte == 0x7f) {
      constexpr std::string_view hex = "0123456789abcdef";
      quoted += {'\\', 'x', hex[byte / 16], hex[byte % 16]};
      continue;
    }
    if (letter == '"') quoted += '\\';
    quoted += letter;
  }
  return quoted + (length < text.size() ? "...\"" : "\"");
}

std::string unknown(std::string_view noun, std::string_view word, std::span<const std::string_view> known) {
  const std::string typed = lower_case(word.substr(0, longest_quote));
  const auto distance = [&](std::string_view candidate) { return edit_distance(typed, lower_case(candidate)); };
  std::string message = "unknown " + std::string(noun) + " " + quote(word);
  const auto closest = std::ranges::min_element(known, {}, distance);
  if (closest != known.end() && distance(*closest) <= (typed.size() > 4 ? 2 : 1)) {
    return message + "; did you mean " + quote(*closest) + "?";
  }
  std::string_view separator = "; the choices are ";
  for (const std::string_view choice : known) message.append(std::exchange(separator, ", ")).append(choice);
  return message;
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  std::ranges::transform(lowered, lowered.begin(), lower);
  return lowered;
}

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, {}, lower, lower);
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

}  // namespace cistern::rules
