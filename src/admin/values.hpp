// What the console's tables and results are made of.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "rules/mistake.hpp"

namespace cistern::admin {

using Cell = std::variant<std::monostate, std::int64_t, double, std::string>;
using Row = std::vector<Cell>;
using Rows = std::vector<Row>;

enum class Type : std::uint8_t { text, integer, real, boolean };

struct Column {
  std::string name;
  Type type = Type::text;
  std::string constraint;  // In SQLite's words.
};
using Columns = std::vector<Column>;

struct Result {
  Columns columns;  // None for a statement that gives no rows.
  Rows rows;
  std::string verb = "SELECT";
  std::uint64_t affected = 0;
  std::string warning;
};

struct Description {
  Columns columns;
  std::vector<Type> parameters;
};

// Why a statement failed. Any other `Mistake` counts as `invalid`.
class Refusal : public rules::Mistake {
 public:
  enum class Kind : std::uint8_t { invalid, syntax, denied, limit, stopped, aborted };

  Refusal(Kind kind, const std::string& text) : Mistake(text), kind_(kind) {}

  static Kind kind_of(const Mistake& mistake) {
    const auto* const refusal = dynamic_cast<const Refusal*>(&mistake);
    return refusal != nullptr ? refusal->kind_ : Kind::invalid;
  }

 private:
  Kind kind_;
};

inline bool is_null(const Cell& cell) { return std::holds_alternative<std::monostate>(cell); }

inline Cell number(std::integral auto value) { return static_cast<std::int64_t>(value); }

inline Cell text_or_null(std::string_view text) { return text.empty() ? Cell() : Cell(std::string(text)); }

// Empty for NULL.
std::string to_text(const Cell& cell);

// The same value in a column of this type, if it has a form there. A boolean is 0 or 1, and NULL stays NULL.
std::optional<Cell> convert(const Cell& cell, Type type);
// The same, but throws `Mistake`.
Cell fit(const Cell& cell, const Column& column);

}  // namespace cistern::admin
