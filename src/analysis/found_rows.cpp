#include "analysis/found_rows.hpp"

#include <charconv>

namespace cistern::analysis {

void note_found_rows(const sql::Query& query, Plan& plan) {
  if (const auto* write = std::get_if<sql::Write>(&query.body)) {
    plan.effects.finds_unsent_rows |= write->rows && !std::holds_alternative<sql::ValueRows>(write->rows->body);
    return;
  }
  plan.effects.finds_unsent_rows = true;
  const sql::Query* limited = &query;
  for (const sql::SetOperation* brackets = nullptr; !limited->offset && limited->limits.empty();) {
    brackets = std::get_if<sql::SetOperation>(&limited->body);
    if (brackets == nullptr || brackets->operands.size() > 1) break;
    limited = &brackets->operands.front();
  }
  using Kind = sql::Expression::Kind;
  const std::optional<sql::Expression>& offset = limited->offset;
  if (offset && (offset->kind == Kind::number || offset->kind == Kind::parameter))
    plan.offset = {offset->ordinal, offset->kind == Kind::parameter};
}

std::uint64_t skipped_rows(const Plan& plan, const Values& values) {
  if (!plan.offset) return 0;
  const auto [ordinal, is_parameter] = *plan.offset;
  if (ordinal >= (is_parameter ? values.parameters.size() : values.literals.size())) return 0;
  if (is_parameter && values.parameters[ordinal].kind == Parameter::Kind::integer)
    return values.parameters[ordinal].integer;
  const std::string_view digits =
      is_parameter ? values.parameters[ordinal].bytes
                   : values.text.substr(values.literals[ordinal].offset, values.literals[ordinal].size);
  std::uint64_t rows = 0;
  std::from_chars(digits.begin(), digits.end(), rows);
  return rows;
}

}  // namespace cistern::analysis
