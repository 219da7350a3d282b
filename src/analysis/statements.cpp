#include "analysis/statements.hpp"

#include <utility>

#include "analysis/calls.hpp"
#include "analysis/definitions.hpp"
#include "analysis/expressions.hpp"
#include "analysis/found_rows.hpp"
#include "analysis/queries.hpp"
#include "analysis/settings.hpp"

namespace cistern::analysis {
namespace {

constexpr unsigned deepest_statement = 4;
constexpr std::size_t most_counted_statements = 64;

ScopeVariable declare(const std::string& name, const sql::Type& type, const Scope& scope) {
  Reach& reach = scope.reach;
  const sql::Name& named = type.name;
  if (type.form == sql::Type::Form::of_column) {
    if (const ScopeVariable* other = named.qualifier.empty() ? scope.find_variable(named.name) : nullptr)
      return {name, other->value_class, other->fields};
    const sql::Name table{named.outer_qualifier, named.qualifier};
    reach.findings.rest_on(table, scope.code.path);
    const Relations owners = reach.names.relations(table, scope.code.path);
    for (const catalog::Relation* owner : owners) {
      if (const auto* column = reach.names.column(*owner, named.name))
        use_type(reach, column->type_name, TypeUse::convert);
    }
    return {name, scope.find_in(row_of(reach, owners), named.name).value_or(ValueClass::unknown)};
  }
  if (named.name == "record" || named.name == "row") return {name, ValueClass::unknown, Row{{}, false}};
  const bool may_be_row = type.form == sql::Type::Form::of_row || (!scope.mysql() && !is_common_type(named.name));
  const Row fields = row_of(reach, may_be_row ? reach.names.relations(named, scope.code.path) : Relations());
  if (type.form == sql::Type::Form::of_row) reach.findings.rest_on(named, scope.code.path);
  convert_to_type(named, scope);
  return {name, class_of_type(reach, named.name), fields.is_complete ? std::optional(fields) : std::nullopt};
}

void analyse_block(const sql::Block& block, const Scope& outer) {
  Scope scope(&outer);
  for (const sql::Variable& variable : block.variables)
    scope.variables.push_back(declare(variable.name, variable.type, scope));
  for (const sql::Statement& statement : block.statements) analyse_statement(statement, scope, Standing::uncertain);
}

void analyse_assignment(const sql::Assignment& assignment, const Scope& scope) {
  const Row row =
      assignment.source ? analyse_statement(*assignment.source, scope, Standing::uncertain) : Row{{}, false};
  assign_variables(assignment.targets, row, scope);
  const catalog::Routine* const routine = scope.code.routine;
  if (!assignment.returns || routine == nullptr || row.columns.size() != 1) return;
  // A row is returned as it is.
  const std::string& type = routine->result_type;
  if (type != "record" && scope.reach.names.relations({.name = type}, std::nullopt).empty())
    convert_class(scope.reach, row.columns.front().value_class, class_of_type(scope.reach, type));
}

Row analyse_top_query(const sql::Query& query, const Scope& scope) {
  Row row = analyse_query(query, scope);
  scope.effects().uses_tables |= !scope.mysql();
  scope.findings().wrote_before |= std::holds_alternative<sql::Write>(query.body) || query.into;
  return row;
}

bool only_wraps_query(const sql::Statement& statement) {
  const auto* const setting = std::get_if<sql::Setting>(&statement.node);
  return setting != nullptr && setting->statement ? only_wraps_query(*setting->statement)
                                                  : std::holds_alternative<sql::Query>(statement.node);
}

// Whether the statement runs now, with the literals that `sql::scan` finds.
bool has_values_at_hand(const sql::Statement& statement, const sql::Tokens& tokens) {
  return !tokens.has_gates() && !tokens.abridged() && only_wraps_query(statement);
}

Scope outermost_scope(Reach& reach, const Code& code) {
  Scope scope(reach, code);
  if (code.table != nullptr) {
    for (const std::string& label : {code.table->name.name, std::string("new"), std::string("old")})
      scope.tables.push_back({label, row_of(reach, {code.table})});
  }
  if (code.routine == nullptr) return scope;
  for (const auto& [name, type] : code.routine->parameters) {
    const Row fields = row_of(reach, scope.mysql() ? Relations() : reach.names.relations({.name = type}, std::nullopt));
    const bool is_row = fields.is_complete && !is_common_type(type);
    scope.variables.push_back({name, class_of_type(reach, type), is_row ? std::optional(fields) : std::nullopt});
  }
  if (code.routine->result_type == "trigger") {
    for (const char* name : {"new", "old"}) scope.variables.push_back({name, ValueClass::unknown, Row{{}, false}});
  }
  return scope;
}

// A rule is printed as its own CREATE RULE.
const std::vector<sql::Statement>* rule_actions(const sql::Statement& body) {
  const auto* const block = std::get_if<sql::Block>(&body.node);
  if (block == nullptr || block->statements.size() != 1) return nullptr;
  const auto* const rule = std::get_if<sql::Definition>(&block->statements.front().node);
  return rule != nullptr && rule->object == "rule" ? &rule->statements : nullptr;
}

bool analyse_body(const sql::Tokens& tokens, sql::Body form, Reach& reach, const Code& code) {
  const std::optional<sql::Statement> body = sql::parse_body(tokens, form);
  if (!body) return false;
  const Scope scope = outermost_scope(reach, code);
  const bool wrote_before = std::exchange(reach.findings.wrote_before, false);
  if (const auto* actions = code.origin == Origin::expression ? rule_actions(*body) : nullptr) {
    for (const sql::Statement& action : *actions) analyse_statement(action, scope, Standing::uncertain);
  } else {
    analyse_statement(*body, scope, Standing::uncertain);
  }
  reach.findings.wrote_before = wrote_before;
  return true;
}

// Whether a SET before it could make the server split the text into other tokens.
bool may_have_other_syntax(const sql::Tokens& tokens, const Effects& effects) {
  const auto changes_syntax = [](const std::string& name) {
    return name == "sql_mode" || name == "character_set_client";
  };
  if (!tokens.mysql() || std::ranges::none_of(effects.sets, changes_syntax)) return false;
  const std::string_view text = tokens.text(0, tokens.size());
  return text.find_first_of("\\\"") != std::string_view::npos || !sql::is_ascii(text);
}

// After the statements so far. Ending a transaction can undo a SET.
bool may_have_other_path(const Reach& reach) {
  const Effects& effects = reach.findings.plan.effects;
  return effects.state != StateChange::none || (!reach.mysql() && (effects.may_commit || effects.may_roll_back));
}

}  // namespace

Row analyse_statement(const sql::Statement& statement, const Scope& scope, Standing standing) {
  const auto& node = statement.node;
  if (scope.code.origin == Origin::client && !only_wraps_query(statement)) scope.findings().bypass(Reason::not_a_read);
  if (scope.mysql() && scope.code.origin == Origin::client)
    note_found_rows(statement, standing == Standing::alone, scope.effects());
  if (const auto* query = std::get_if<sql::Query>(&node)) return analyse_top_query(*query, scope);
  if (const auto* command = std::get_if<sql::Command>(&node)) {
    analyse_command(*command, scope, standing);
  } else if (const auto* setting = std::get_if<sql::Setting>(&node)) {
    analyse_setting(*setting, scope, standing);
    if (setting->statement) return analyse_statement(*setting->statement, scope, std::max(standing, Standing::certain));
  } else if (const auto* control = std::get_if<sql::TransactionControl>(&node)) {
    analyse_transaction_control(*control, scope, standing);
  } else if (const auto* definition = std::get_if<sql::Definition>(&node)) {
    analyse_definition(*definition, scope);
  } else if (const auto* assignment = std::get_if<sql::Assignment>(&node)) {
    analyse_assignment(*assignment, scope);
  } else {
    if (scope.code.origin == Origin::client) {
      // MariaDB's compound statement commits each of its own.
      scope.findings().weaken(Atomicity::scripted);
      scope.effects().may_begin = scope.effects().may_commit = scope.effects().may_roll_back = true;
    }
    analyse_block(std::get<sql::Block>(node), scope);
  }
  return {{}, false};
}

namespace {

// Returns true if they may have changed how the rest of the text is read.
bool follow_earlier_statements(const sql::Tokens& tokens, Reach& reach, Code& code) {
  Plan& plan = reach.findings.plan;
  if (may_have_other_path(reach)) code.path.reset();
  plan.bound_to_literals |= reach.mysql() && plan.effects.state != StateChange::none;
  return reach.spend(plan.effects.sets.empty() ? 0 : tokens.size() / 64) && may_have_other_syntax(tokens, plan.effects);
}

}  // namespace

bool analyse_script(const sql::Tokens& tokens, Reach& reach, Code code,
                    const std::function<void(const sql::Statement&)>& inspect) {
  Findings& findings = reach.findings;
  const Effects& effects = findings.plan.effects;
  const bool is_certain = code.origin == Origin::client && tokens.doubtful_gates() == 0;
  std::size_t count = 0;
  bool is_misread = false;
  const bool is_parsed = sql::parse_script(tokens, [&](const sql::Statement& statement, bool alone) {
    if (count++ > 0) is_misread |= follow_earlier_statements(tokens, reach, code);
    if (!alone && code.origin == Origin::client) findings.bypass(Reason::several_statements);
    const Standing standing = alone ? Standing::alone : Standing::certain;
    if (code.origin == Origin::client) findings.lists_rows = has_values_at_hand(statement, tokens);
    analyse_statement(statement, Scope(reach, code), is_certain ? standing : Standing::uncertain);
    if (code.origin != Origin::client) return;
    while (const std::optional<Body> body = reach.next_body())
      analyse_nested(body->text, body->form, reach, body->code);
    if (alone && inspect) inspect(statement);
    if (!alone && is_certain && count <= most_counted_statements)
      findings.plan.effects.pins_so_far.push_back(effects.pins);
  });
  if (count == 0 && code.origin == Origin::client) findings.bypass(Reason::not_a_read);
  return is_parsed && !is_misread && !reach.is_exhausted();
}

void analyse_nested(std::string_view text, std::optional<sql::Body> form, Reach& reach, const Code& code) {
  Findings& findings = reach.findings;
  if (code.depth <= deepest_statement && reach.spend(text.size())) {
    const sql::Tokens tokens(text, code.syntax);
    findings.hides_literals |= tokens.abridged();
    if (tokens.doubtful_gates() == 0 &&
        (form ? analyse_body(tokens, *form, reach, code) : analyse_script(tokens, reach, code)))
      return;
  }
  const Reason reason = findings.plan.bypass;
  findings.not_understood({});
  findings.plan.bypass = reason;
  findings.bypass(Reason::opaque_routine);
}

}  // namespace cistern::analysis
