// The statements that are not queries, settings, definitions or transaction control.
#include <charconv>
#include <ranges>
#include <utility>

#include "analysis/calls.hpp"
#include "analysis/definitions.hpp"
#include "analysis/expressions.hpp"
#include "analysis/settings.hpp"
#include "analysis/statements.hpp"
#include "sql/literals.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

using sql::Command;

std::string statement_name(const Command& command, const Scope& scope) {
  return scope.mysql() ? sql::folded(command.names.front().name) : command.names.front().name;
}

void assign_outputs(const sql::Expressions& outputs, const Scope& scope) {
  for (const sql::Expression& output : outputs) {
    analyse_expression(output, scope);
    if (output.kind == sql::Expression::Kind::variable) assign_variable(output, {}, scope);
  }
}

// The statements that it runs may end the transaction, or begin one.
void may_run_statements(const Scope& scope) {
  if (scope.code.origin == Origin::routine) return;
  scope.effects().may_begin = scope.effects().may_commit = scope.effects().may_roll_back = true;
  scope.findings().weaken(Atomicity::scripted);
}

void call(const Command& command, const Scope& scope, Standing standing) {
  const sql::Name& name = command.names.front();
  for (const sql::Expression& argument : command.expressions) {
    if (argument.kind == sql::Expression::Kind::variable) assign_variable(argument, {}, scope);
  }
  call_procedure(name, command.expressions, scope);
  may_run_statements(scope);
  if (standing == Standing::alone && scope.reach.names.routines(name, scope.code.path).empty())
    scope.findings().plan.missing_procedure = name.name;
}

void run_anonymous_block(const Command& command, const Scope& scope) {
  Findings& findings = scope.findings();
  findings.plan.bound_to_literals = findings.plan.effects.uses_tables = true;
  findings.weaken(Atomicity::scripted);
  const std::optional<std::string> text = sql::string_value(command.text, scope.code.syntax);
  const bool is_plpgsql = command.names.empty() || sql::one_of(command.names[0].name, {"plpgsql", "'plpgsql'"});
  if (text && is_plpgsql) {
    analyse_nested(*text, sql::Body::plpgsql, scope.reach,
                   {.origin = Origin::routine, .syntax = scope.code.syntax, .depth = scope.code.depth + 1});
  } else {
    findings.run_unknown_code();
  }
  // It may also call a procedure that commits.
  if (findings.writes() || findings.routines_entered > 0) may_run_statements(scope);
}

void prepare(const Command& command, const Scope& scope, Standing standing) {
  NamedStatement prepared{statement_name(command, scope), std::nullopt};
  if (standing != Standing::uncertain)
    prepared.text = scope.mysql() ? literal_value(command.expressions.front(), scope) : std::string(command.text);
  analyse_expressions(command.expressions, scope);
  // Its parameters' types are not kept, and a domain's checks would run at each execution.
  const auto is_own_type = [&](const sql::Name& name) {
    return !is_common_type(name.name) && !scope.reach.names.types(name.name).empty();
  };
  if (std::ranges::any_of(command.remainder.names, is_own_type)) prepared.text.reset();
  Findings& findings = scope.findings();
  findings.plan.bound_to_literals = true;
  findings.plan.effects.uses_tables |= !scope.mysql();
  findings.pin_connection({PinReason::prepared_statement, prepared.name});
  findings.plan.effects.prepares.push_back(std::move(prepared));
}

void deallocate(const Command& command, const Scope& scope, Standing standing) {
  Effects& effects = scope.effects();
  effects.deallocates.push_back(command.names.empty() ? "" : statement_name(command, scope));
  effects.may_unpin.add({PinReason::prepared_statement});
  if (scope.mysql() && standing != Standing::uncertain) effects.deallocated.push_back(effects.deallocates.back());
}

std::optional<std::string> executed_text(const Command& command, const Scope& scope) {
  if (command.verb == Command::Verb::execute_text)
    return command.expressions.empty() ? std::nullopt : literal_value(command.expressions.front(), scope);
  // What a routine has prepared may come later in its body, or in one that is yet to be read.
  if (scope.code.origin == Origin::routine || scope.findings().writes_anywhere) return std::nullopt;
  const std::string name = statement_name(command, scope);
  for (const NamedStatement& earlier : std::views::reverse(scope.effects().prepares)) {
    if (!scope.reach.spend(1)) return std::nullopt;
    if (earlier.name == name) return earlier.text;
  }
  scope.findings().plan.bound_to_connection = true;
  const auto& find_prepared = scope.reach.context.find_prepared;
  return find_prepared ? find_prepared(name) : std::nullopt;
}

void execute(const Command& command, const Scope& scope) {
  analyse_expressions(command.expressions, scope);
  assign_outputs(command.outputs, scope);
  if (command.verb == Command::Verb::execute) scope.effects().executes.push_back(statement_name(command, scope));
  if (const std::optional<std::string> text = executed_text(command, scope)) {
    // It was prepared under settings that are no longer known.
    Code code{.origin = Origin::dynamic, .syntax = scope.code.syntax, .depth = scope.code.depth + 1};
    if (scope.mysql()) code.syntax.double_quotes = sql::DoubleQuotes::unknown;
    return analyse_nested(*text, std::nullopt, scope.reach, code);
  }
  scope.findings().run_unknown_code();
  if (scope.mysql()) may_run_statements(scope);
}

void declare_cursor(const Command& command, const Scope& scope) {
  Findings& findings = scope.findings();
  findings.plan.effects.uses_cursors = findings.plan.effects.uses_tables = findings.defers_query = true;
  if (command.remainder.has("hold") && command.remainder.has("with")) findings.pin_connection(PinReason::held_cursor);
  analyse_expressions(command.expressions, scope);
  if (command.statement) analyse_statement(*command.statement, scope, Standing::uncertain);
}

void copy(const Command& command, const Scope& scope) {
  scope.effects().copies |= !scope.mysql();
  scope.effects().uses_tables = true;
  if (command.remainder.has("program")) scope.findings().run_unknown_code();
  if (command.statement) analyse_statement(*command.statement, scope, Standing::uncertain);
  for (const sql::Name& table : command.names) {
    if (command.verb == Command::Verb::copy_out) {
      read_relation(scope.reach, table, scope.code);
    } else {
      write_relation(scope.reach, table, {.insert = true, .remove = command.remainder.has("replace")}, std::nullopt,
                     scope.code);
    }
  }
  analyse_expressions(command.expressions, scope);
  assign_outputs(command.outputs, scope);
}

// It also empties every table that refers to these, at any distance.
void truncate_referrers(Relations emptied, Reach& reach) {
  reach.findings.plan.definitions.push_back(invalidation::foreign_keys);
  if (!reach.findings.redefined.empty()) reach.findings.write_anywhere();
  std::multimap<catalog::Name, const catalog::Relation*> referrers;
  for (const catalog::Relation* child :
       reach.names.relations_where([](const auto& each) { return !each.references.empty(); })) {
    for (const catalog::Name& parent : child->references) referrers.emplace(parent, child);
  }
  reach.spend(referrers.size() + 1000);
  while (!emptied.empty()) {
    const Relations family = reach.names.family(*emptied.back(), &catalog::Relation::children);
    emptied.pop_back();
    for (const catalog::Relation* member : family) {
      for (auto found = referrers.extract(member->name); found; found = referrers.extract(member->name)) {
        reach.write({found.mapped(), {.truncate = true}, {}});
        emptied.push_back(found.mapped());
      }
    }
  }
}

void truncate(const Command& command, const Scope& scope) {
  scope.effects().may_commit |= scope.mysql();
  for (const sql::Name& table : command.names) {
    write_relation(scope.reach, table, {.truncate = true}, std::nullopt, scope.code);
    if (!command.remainder.has("cascade")) continue;
    truncate_referrers(scope.reach.names.relations(table, scope.code.path), scope.reach);
    if (!scope.reach.temporaries.relations(table).empty()) scope.findings().write_anywhere();
  }
}

void refresh(const sql::Name& name, const Scope& scope) {
  write_relation(scope.reach, name, {.remove = true}, std::nullopt, scope.code);
  for (const catalog::Relation* view : scope.reach.names.relations(name, scope.code.path))
    scope.reach.queue_expression(view->view_body, *view, sql::Body::sql);
  fire_event_triggers(scope.reach);
}

// Planning writes no table itself, but may call the routines.
void explain(const Command& command, const Scope& scope) {
  Findings& findings = scope.findings();
  findings.plan.effects.uses_tables = true;
  assign_outputs(command.outputs, scope);
  if (command.verb == Command::Verb::explain_analyze)
    return void(analyse_statement(*command.statement, scope, Standing::uncertain));
  const bool was_planning = std::exchange(findings.only_plans, true);
  if (!std::holds_alternative<sql::Definition>(command.statement->node))
    analyse_statement(*command.statement, scope, Standing::uncertain);
  findings.only_plans = was_planning;
}

void show(const Command& command, const Scope& scope, Standing standing) {
  const std::vector<std::string_view>& words = command.remainder.words;
  if (scope.mysql() && !words.empty() && sql::one_of(words[0], {"warnings", "errors", "count"})) {
    note_diagnostic_read(&Effects::reads_warnings, scope);
    scope.effects().shows_warnings = standing == Standing::alone;
    scope.effects().hides_reads |= standing != Standing::alone;
  }
  // One of them is `in_transaction`.
  scope.effects().reads_transaction |= scope.mysql() && command.remainder.has("variables");
  analyse_expressions(command.expressions, scope);
}

void get_diagnostics(const Command& command, const Scope& scope) {
  if (scope.mysql()) {
    const bool counts_rows = command.remainder.has("row_count");
    if (counts_rows && !scope.findings().wrote_before) note_diagnostic_read(&Effects::counts_rows, scope);
    // In a routine it stands in a handler, which the routine's own condition has started.
    if (scope.code.origin != Origin::routine) note_diagnostic_read(&Effects::reads_warnings, scope);
    scope.effects().hides_reads |= scope.effects().reads_diagnostics;
  }
  // Inside a PostgreSQL routine the others tell only of the routine's own statements.
  const bool shows_callers = command.remainder.has("pg_context") || command.remainder.has("pg_exception_context");
  if (scope.mysql() || shows_callers) scope.findings().bypass(Reason::connection_value);
  analyse_expressions(command.expressions, scope);
  assign_outputs(command.outputs, scope);
}

void discard(const Command& command, Findings& findings, Standing standing) {
  Effects& effects = findings.plan.effects;
  if (standing == Standing::alone && (command.remainder.has("all") || command.remainder.has("plans")))
    effects.discards_plans = true;
  effects.may_unpin.add({PinReason::temporary_object});
  effects.discards_sequences |= command.remainder.has("all") || command.remainder.has("sequences");
  if (!command.remainder.has("all")) return;
  reset_all(findings, standing);
  effects.uses_cursors = true;
  // Drivers' pools send it to get their connection back, so it ends every pin. One that it does not really undo has
  // made the connection unfit for others already.
  note_unpinned(PinReasons::all(), standing, effects);
  effects.deallocates.emplace_back();
}

// Of a LOCK or an UNLOCK. The other forms are for backups, as is Percona's LOCK TABLES FOR BACKUP.
bool names_tables(const Command& command) {
  const std::vector<std::string_view>& words = command.remainder.words;
  return !words.empty() && sql::one_of(words[0], {"table", "tables"}) && (words.size() < 2 || words[1] != "for");
}

void lock(const Command& command, const Scope& scope) {
  Effects& effects = scope.effects();
  effects.uses_tables = true;
  if (!scope.mysql()) return void(effects.private_view = true);
  effects.locks_tables = effects.may_commit = effects.may_begin = true;
  scope.findings().pin_connection(names_tables(command) ? PinReason::table_lock : PinReason::backup_lock);
}

void unlock(const Command& command, const Scope& scope, Standing standing) {
  Effects& effects = scope.effects();
  effects.may_commit = true;
  effects.unlocks_tables |= scope.code.origin != Origin::routine && !command.remainder.has("instance");
  if (names_tables(command)) note_unpinned({PinReason::table_lock, PinReason::read_lock}, standing, effects);
}

void flush(const Command& command, Findings& findings) {
  Effects& effects = findings.plan.effects;
  effects.may_commit = true;
  if (command.remainder.has("lock") || command.remainder.has("export")) {
    effects.locks_tables = true;
    findings.pin_connection(PinReason::read_lock);
  }
  if (!command.remainder.has("privileges")) return;
  findings.redefine_everything();
  findings.change().privileges = true;
}

void kill(const Command& command, const Scope& scope, Standing standing) {
  analyse_expressions(command.expressions, scope);
  const sql::Expression& victim = command.expressions.front();
  if (standing != Standing::alone || victim.kind != sql::Expression::Kind::number || command.remainder.has("id"))
    return;
  Plan& plan = scope.findings().plan;
  plan.bound_to_literals = true;
  std::uint64_t id = 0;
  const auto parsed = std::from_chars(victim.text.begin(), victim.text.end(), id);
  if (parsed.ec == std::errc() && parsed.ptr == victim.text.end()) plan.effects.kills = id;
  plan.effects.kills_query = plan.effects.kills && command.remainder.has("query");
}

// Those that only compute, and so leave a read that runs them cacheable.
bool only_computes(Command::Verb verb) {
  return verb == Command::Verb::call || verb == Command::Verb::evaluate || verb == Command::Verb::get_diagnostics;
}

}  // namespace

void analyse_command(const Command& command, const Scope& scope, Standing standing) {
  using Verb = Command::Verb;
  Findings& findings = scope.findings();
  Effects& effects = scope.effects();
  if (!only_computes(command.verb)) findings.bypass(Reason::side_effect);
  switch (command.verb) {
    case Verb::call: call(command, scope, standing); break;
    case Verb::evaluate: analyse_expressions(command.expressions, scope); break;
    case Verb::anonymous_block: run_anonymous_block(command, scope); break;
    case Verb::prepare: prepare(command, scope, standing); break;
    case Verb::execute:
    case Verb::execute_text: execute(command, scope); break;
    case Verb::deallocate: deallocate(command, scope, standing); break;
    case Verb::declare_cursor: declare_cursor(command, scope); break;
    case Verb::close_cursor: effects.may_unpin.add({PinReason::held_cursor}); [[fallthrough]];
    case Verb::use_cursor: effects.uses_cursors = effects.uses_tables = true; break;
    case Verb::copy_in:
    case Verb::copy_out: copy(command, scope); break;
    case Verb::truncate: truncate(command, scope); break;
    case Verb::refresh: refresh(command.names.front(), scope); break;
    case Verb::explain:
    case Verb::explain_analyze: explain(command, scope); break;
    case Verb::show: show(command, scope, standing); break;
    case Verb::get_diagnostics: get_diagnostics(command, scope); break;
    case Verb::use:
      findings.change_state(StateChange::settings);
      if (standing == Standing::alone) effects.use_database = command.names.front().name;
      break;
    case Verb::discard: discard(command, findings, standing); break;
    case Verb::lock: lock(command, scope); break;
    case Verb::unlock: unlock(command, scope, standing); break;
    case Verb::flush: flush(command, findings); break;
    case Verb::kill: kill(command, scope, standing); break;
    case Verb::listen: findings.pin_connection(PinReason::listen); break;
    case Verb::unlisten: effects.may_unpin.add({PinReason::listen}); break;
    case Verb::load_library:
      findings.pin_connection(PinReason::other);
      findings.run_unknown_code();
      break;
    case Verb::handler:
      if (command.remainder.has("open")) findings.pin_connection(PinReason::held_cursor);
      effects.uses_tables = true;
      analyse_expressions(command.expressions, scope);
      break;
    case Verb::maintain:
      effects.uses_tables = true;
      effects.may_commit |= scope.mysql();
      break;
    case Verb::notify: break;
  }
}

}  // namespace cistern::analysis
