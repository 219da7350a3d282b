// The parts of a condition that pin a column to listed values, or to another column.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "catalog/schema.hpp"
#include "sql/tree.hpp"

namespace cistern::analysis {

// Where an execution has a value.
struct Operand {
  enum class Form : std::uint8_t { literal, parameter, constant };
  enum class Shape : std::uint8_t { single, negated, array, bytes, json_member };

  Form form = Form::literal;
  Shape shape = Shape::single;
  std::uint32_t ordinal = 0;
  std::string constant;  // A literal of a view or a policy, as written.
  std::string member;    // Of a JSON object, or of each in an array.
  bool shared = false;   // A parameter that is used again, which may give it another type.
  std::optional<catalog::ValueKind> cast;
};
using Operands = std::vector<Operand>;

// A plan serves texts whose literals differ, so it knows the client's by their place.
enum class Text : std::uint8_t { client, catalog };

struct ColumnName {
  sql::Name name;
  bool is_cast_to_text = false;  // As PostgreSQL prints a varchar that is compared.

  [[nodiscard]] bool keeps(const catalog::Column& column) const {
    return !is_cast_to_text || column.kind == catalog::ValueKind::exact_text;
  }
};

// The condition holds only where `column` equals one of `values`.
struct Equality {
  ColumnName column;
  Operands values;
};

// For a PostgreSQL type that keeps the value of a key of that kind.
std::optional<catalog::ValueKind> kind_of_type(const sql::Type& given);
// If it is one literal or parameter, with at most a sign and a cast that keeps its value.
std::optional<Operand> operand_of(const sql::Expression& expression, Text text);
std::vector<Equality> equalities_of(const sql::Expression& condition, Text text);
// The pairs of columns that must be equal for it to hold.
std::vector<std::pair<ColumnName, ColumnName>> equal_columns(const sql::Expression& condition);

}  // namespace cistern::analysis
