#include "analysis/settings.hpp"

#include "analysis/expressions.hpp"
#include "catalog/variables.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

using sql::one_of;

// From `@@session.name`, the name alone.
std::string_view system_variable(std::string_view spelled) {
  spelled.remove_prefix(std::min(spelled.find_first_not_of('@'), spelled.size()));
  return spelled.substr(spelled.rfind('.') + 1);
}

void set_session_variable(const std::string& name, Findings& findings) {
  Effects& effects = findings.plan.effects;
  if (name == "names") {
    effects.sets.insert(effects.sets.end(), {"character_set_client", "character_set_connection",
                                             "character_set_results", "collation_connection"});
  } else if (name != "role" && name != "resource") {
    effects.sets.push_back(name);
  }
  effects.moves_sequence |= name == "last_insert_id" || name == "identity";
  // The last two make the connection keep a record of its statements.
  if (one_of(name, {"timestamp", "insert_id", "rand_seed1", "rand_seed2", "resource", "optimizer_trace", "profiling"}))
    findings.pin_connection(PinReason::other);
}

void set_system_variable(const sql::Setting::Item& item, Findings& findings) {
  const std::string spelled = sql::folded(item.target.name.name);
  const std::string name(system_variable(spelled));
  const bool has_signs = item.target.kind == sql::Expression::Kind::variable;
  Effects& effects = findings.plan.effects;
  findings.bypass(Reason::side_effect);
  if (name == "password" || name == "default") {
    effects.may_commit = true;
    findings.redefine_everything();
    findings.change().privileges = true;
    return;
  }
  const bool is_global =
      item.scope == sql::Setting::Scope::global || spelled.starts_with("@@global.") || spelled.starts_with("@@persist");
  is_global ? findings.change_defaults() : set_session_variable(name, findings);
  if (name == "autocommit") {
    effects.may_begin = effects.may_commit = true;
    return;
  }
  const bool is_transactional = name.starts_with("tx_") || name.starts_with("transaction_");
  effects.sets_transaction |= is_transactional;
  // With two signs and no scope, it applies to the next transaction only.
  effects.hides_isolation |= is_transactional && has_signs && spelled.find('.') == std::string::npos;
  effects.sets_role |= name == "role";
  findings.change_state(name == "role" ? StateChange::custom : StateChange::settings);
}

bool assigns_variable(const sql::Setting::Item& item, const Scope& scope) {
  const sql::Name& name = item.target.name;
  if (item.target.kind == sql::Expression::Kind::variable) return !name.name.starts_with("@@");
  if (item.scope != sql::Setting::Scope::unspecified || !item.value) return false;
  // In a trigger, NEW is a variable too.
  if (!name.qualifier.empty())
    return scope.code.origin == Origin::routine || scope.find_variable(name.qualifier) != nullptr;
  return scope.find_variable(name.name) != nullptr;
}

// The statement's text, and so its key, holds the value.
void set_for_statement(const sql::Setting::Item& item, const Scope& scope) {
  static const sql::WordSet only_shape_results(
      "default_week_format div_precision_increment group_concat_max_len join_cache_level lc_time_names "
      "max_recursive_iterations max_sort_length optimizer_search_depth optimizer_switch sort_buffer_size "
      "sql_big_selects sql_select_limit time_zone tmp_table_size");
  const std::string name = sql::folded(system_variable(item.target.name.name));
  if (catalog::is_harmless_variable(name) && !name.starts_with("tx_") && !name.starts_with("transaction_")) return;
  scope.findings().spans_rows = true;
  if (!only_shape_results.contains(name)) scope.findings().bypass(Reason::connection_value);
}

void analyse_postgres_setting(const sql::Setting::Item& item, Findings& findings, Standing standing) {
  const std::string& name = item.target.name.name;
  if (name == "all") {
    reset_all(findings, standing);
    findings.changes_meaning = true;
  } else if (name != "constraints") {
    set_parameter(name, findings);
  }
  findings.plan.effects.resets_application_name |= name == "application_name" && standing != Standing::uncertain &&
                                                   item.scope != sql::Setting::Scope::transaction && item.value &&
                                                   item.value->is(sql::Expression::Kind::constant, "default");
}

}  // namespace

void reset_all(Findings& findings, Standing standing) {
  Effects& effects = findings.plan.effects;
  findings.change_state(StateChange::reset);
  effects.sets_application_name = effects.resets_all = true;
  effects.resets_application_name = standing != Standing::uncertain;
}

void analyse_setting(const sql::Setting& setting, const Scope& scope, Standing standing) {
  if (!scope.mysql()) {
    scope.findings().bypass(Reason::side_effect);
    return analyse_postgres_setting(setting.items.front(), scope.findings(), standing);
  }
  for (const sql::Setting::Item& item : setting.items) {
    const ValueClass value = item.value ? analyse_expression(*item.value, scope) : ValueClass::other;
    if (setting.statement) {
      set_for_statement(item, scope);
    } else if (assigns_variable(item, scope)) {
      if (item.target.kind == sql::Expression::Kind::variable) scope.findings().bypass(Reason::side_effect);
      assign_variable(item.target, {{{{}, value}}}, scope);
    } else {
      set_system_variable(item, scope.findings());
    }
  }
}

bool changes_meaning(std::string_view parameter) {
  return parameter.find('.') == std::string_view::npos && !parameter.ends_with("_timeout") &&
         !parameter.starts_with("enable_") &&
         !one_of(parameter,
                 {"application_name", "client_min_messages", "jit", "role", "row_security", "search_path", "work_mem"});
}

void set_parameter(std::string_view name, Findings& findings) {
  findings.changes_meaning |= changes_meaning(name);
  Effects& effects = findings.plan.effects;
  effects.sets_application_name |= name.empty() || name == "application_name";
  effects.resets_application_name &= name != "application_name";
  effects.sets_any |= name.empty();
  if (name == "application_name") return;
  if (name == "seed") findings.pin_connection(PinReason::other);
  if (name.find('.') != std::string_view::npos) effects.sets.emplace_back(name);
  effects.sets_transaction |=
      name.empty() || name.starts_with("transaction_") || name.starts_with("default_transaction_");
  effects.hides_isolation |= name == "transaction_isolation";
  const bool custom = name == "role" || name.find('.') != std::string_view::npos;
  findings.change_state(custom ? StateChange::custom : StateChange::settings);
}

void read_variable(std::string_view spelled, const Scope& scope) {
  Effects& effects = scope.effects();
  scope.findings().bypass(Reason::connection_value);
  if (!spelled.starts_with("@@")) return void(effects.reads_user_variables = true);
  std::string name = sql::folded(system_variable(spelled));
  std::erase(name, '`');
  if (name == "warning_count" || name == "error_count") note_diagnostic_read(&Effects::reads_warnings, scope);
  if (name == "last_gtid") {
    effects.reads_last_gtid = true;
    effects.hides_reads |= scope.code.origin != Origin::client;
  }
  effects.reads_last_id |= name == "last_insert_id" || name == "identity";
  effects.reads_transaction |= name == "in_transaction";
}

void assign_user_variable(std::string_view spelled, Findings& findings) {
  constexpr std::size_t longest_name = 64;
  std::string name = sql::folded(spelled);
  // A name may be in quotes.
  if (name.size() > 3 && name[1] == name.back() && std::string_view("`'\"").find(name[1]) != std::string_view::npos)
    name = '@' + name.substr(2, name.size() - 3);
  const bool is_plain = name.size() > 1 && name.size() <= longest_name && name[0] == '@' &&
                        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_$.", 1) == std::string::npos;
  is_plain ? findings.plan.effects.assigns.push_back(std::move(name))
           : findings.pin_connection(PinReason::user_variable);
}

void note_diagnostic_read(bool Effects::* what, const Scope& scope) {
  Effects& effects = scope.effects();
  effects.reads_diagnostics = effects.*what = true;
  effects.hides_reads |= scope.code.origin != Origin::client;
}

}  // namespace cistern::analysis
