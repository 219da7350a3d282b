#include "analysis/found_rows.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

// MariaDB does not count the rows of a bare VALUES.
bool shows_found_rows(const sql::Query& query) {
  if (query.into) return false;
  const auto* const operation = std::get_if<sql::SetOperation>(&query.body);
  if (operation == nullptr) return std::holds_alternative<sql::Select>(query.body);
  return operation->operands.size() > 1 || shows_found_rows(operation->operands.front());
}

// Whether it is known to leave MariaDB's count alone, unless it holds a subquery.
bool keeps_found_rows(const sql::Statement& statement) {
  if (const auto* query = std::get_if<sql::Query>(&statement.node)) {
    const auto* const write = std::get_if<sql::Write>(&query->body);
    return write != nullptr && write->deleted.empty() && write->sources.size() == 1 &&
           write->sources.front().kind == sql::Source::Kind::table;
  }
  if (const auto* command = std::get_if<sql::Command>(&statement.node)) {
    using enum sql::Command::Verb;
    const auto& words = command->remainder.words;
    if (command->verb == show) return !words.empty() && sql::one_of(words[0], {"warnings", "errors"});
    constexpr std::array harmless{prepare, deallocate, truncate, get_diagnostics, use, lock, unlock, kill};
    return std::ranges::count(harmless, command->verb) > 0;
  }
  return std::holds_alternative<sql::Setting>(statement.node) ||
         std::holds_alternative<sql::TransactionControl>(statement.node) ||
         std::holds_alternative<sql::Definition>(statement.node);
}

}  // namespace

void note_found_rows(const sql::Statement& statement, bool is_alone, Effects& effects) {
  if (!keeps_found_rows(statement)) return doubt_found_rows(effects);
  const auto* const query = std::get_if<sql::Query>(&statement.node);
  if (query == nullptr || std::get<sql::Write>(query->body).verb != sql::Write::Verb::update) return;
  is_alone ? void(effects.found_rows = FoundRows::matched) : doubt_found_rows(effects);
}

void note_shown_rows(const sql::Query& query, Plan& plan) {
  if (!shows_found_rows(query)) return;
  plan.effects.found_rows = FoundRows::shown;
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
