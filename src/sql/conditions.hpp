// A parser that accepts only what pins a column to listed values, and passes over everything else.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "catalog/schema.hpp"
#include "sql/tokens.hpp"

namespace cistern::sql {

// Where an execution has a value.
struct Operand {
  enum class Form : std::uint8_t { literal, parameter, array_parameter };

  Form form = Form::literal;
  std::uint32_t ordinal = 0;
  bool negative = false;
  bool shared = false;  // A parameter that is used again, which may give it another type.
  std::optional<catalog::ValueKind> cast;
};

// The statement touches only rows in which `column` equals one of `values`.
struct Equality {
  QualifiedName table;  // The column's qualifiers, if any.
  std::string column;
  std::vector<Operand> values;
};

class Conditions {
 public:
  explicit Conditions(const Tokens& tokens);

  // The range is one literal or parameter, with at most a sign and a cast that keeps its value.
  [[nodiscard]] std::optional<Operand> operand(Range range) const;
  [[nodiscard]] std::vector<Equality> equalities(Range condition) const;

 private:
  void conjunction(Range range, unsigned depth, std::vector<Equality>& out) const;
  void conjunct(Range range, unsigned depth, std::vector<Equality>& out) const;
  [[nodiscard]] std::optional<Equality> column(Range range) const;
  [[nodiscard]] std::vector<Operand> list(Range range) const;
  [[nodiscard]] std::vector<Operand> right_side(Range range) const;

  const Tokens& tokens_;
  std::vector<std::uint32_t> parameters_;  // One for each use, sorted.
};

}  // namespace cistern::sql
