#include "analysis/calls.hpp"

#include <algorithm>

#include "analysis/expressions.hpp"
#include "analysis/settings.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

using sql::one_of;

void read_setting(const std::optional<std::string>& given, Findings& findings) {
  const std::string name = sql::folded(given.value_or(""));
  if (name.empty() || !sql::is_ascii(name) || name == "application_name" || name.starts_with("transaction_") ||
      name == custom_settings) {
    findings.bypass(Reason::connection_value);
  } else {
    findings.plan.settings.push_back(name);
  }
}

// MySQL has to be asked about each lock by its name.
HeldObject lock_named_by(const sql::Expressions& arguments, const Scope& scope) {
  HeldObject lock{PinReason::named_lock};
  if (!scope.mysql() || arguments.empty() || !scope.reach.context.has_plain_strings) return lock;
  const sql::Expression& name = arguments.front();
  if (name.kind == sql::Expression::Kind::parameter && scope.code.origin == Origin::client)
    lock.parameter = name.ordinal;
  lock.name = literal_value(name, scope).value_or("");
  return lock;
}

std::string sequence_named_by(const sql::Expressions& arguments, const Scope& scope) {
  if (arguments.empty()) return {};
  const sql::Expression& given = arguments.front();
  const sql::Expression& name = given.is(sql::Expression::Kind::cast, "regclass") ? given.operands.front() : given;
  const std::string text = literal_value(name, scope).value_or("");
  // A routine may have a search path of its own.
  const bool is_certain = scope.code.origin == Origin::client || text.find('.') != std::string::npos;
  return is_certain && sql::is_ascii(text) ? text : std::string();
}

void note_session_call(std::string_view name, const sql::Expressions& arguments, const Scope& scope) {
  Findings& findings = scope.findings();
  Effects& effects = findings.plan.effects;
  effects.reads_last_id |= one_of(name, {"currval", "lastval"}) || (name == "last_insert_id" && arguments.empty());
  effects.moves_sequence |= one_of(name, {"nextval", "setval"}) || (name == "last_insert_id" && !arguments.empty());
  if (!scope.mysql() && one_of(name, {"nextval", "setval"}))
    effects.sequences.push_back(sequence_named_by(arguments, scope));
  if (one_of(name, {"get_lock", "pg_advisory_lock", "pg_advisory_lock_shared", "pg_try_advisory_lock",
                    "pg_try_advisory_lock_shared"})) {
    findings.pin_connection(lock_named_by(arguments, scope));
  }
  if (one_of(name, {"release_lock", "release_all_locks"}) || name.starts_with("pg_advisory_unlock"))
    effects.may_unpin.add({PinReason::named_lock});
  if (one_of(name, {"connection_id", "pg_backend_pid"})) findings.pin_connection(PinReason::connection_id);
  // A backup, an origin and a temporary slot belong to the connection.
  if (one_of(name, {"setseed", "pg_backup_start", "pg_start_backup", "pg_replication_origin_session_setup",
                    "pg_create_logical_replication_slot", "pg_create_physical_replication_slot",
                    "pg_copy_logical_replication_slot", "pg_copy_physical_replication_slot"})) {
    findings.pin_connection(PinReason::other);
  }
}

void note_mysql_call(std::string_view name, const sql::Expressions& arguments, const Scope& scope) {
  Findings& findings = scope.findings();
  Effects& effects = findings.plan.effects;
  effects.reads_found_rows |= name == "found_rows";
  if (name == "row_count" && !findings.wrote_before) note_diagnostic_read(&Effects::counts_rows, scope);
  // Only the connection knows the value that it took.
  if (name == "nextval") findings.pin_connection(PinReason::other);
  if (name == "unix_timestamp" && arguments.empty()) apply_builtin(Builtin::changing, findings);
}

// Returns true if nothing else is to be said of the function.
bool note_postgres_call(std::string_view name, const sql::Expressions& arguments, const Scope& scope) {
  Findings& findings = scope.findings();
  if (name == "age" && arguments.size() < 2) apply_builtin(Builtin::changing, findings);
  // With `true` it lists the connection's own temporary schema.
  if (name == "current_schemas" &&
      !(arguments.size() == 1 && arguments[0].is(sql::Expression::Kind::constant, "false")))
    apply_builtin(Builtin::connection, findings);
  if (name == "pg_reload_conf") findings.change_defaults();
  if (name == "nullif") use_operator(scope.reach, "=", {}, scope.code);
  if (name != "current_setting" && name != "set_config") return false;
  const std::optional<std::string> setting = arguments.empty() ? std::nullopt : literal_value(arguments.front(), scope);
  if (name == "current_setting") {
    read_setting(setting, findings);
    return true;
  }
  apply_builtin(Builtin::side_effect, findings);
  const bool is_local = arguments.size() == 3 && arguments.back().is(sql::Expression::Kind::constant, "true");
  if (!setting && !is_local) findings.pin_connection(PinReason::other);
  // Inside a query it is too late to set the transaction's own modes.
  const bool set_transaction = findings.plan.effects.sets_transaction;
  set_parameter(sql::folded(setting.value_or("")), findings);
  findings.plan.effects.resets_application_name |= setting == "application_name" && arguments.size() == 3 &&
                                                   arguments[1].is(sql::Expression::Kind::constant, "null") &&
                                                   arguments[2].is(sql::Expression::Kind::constant, "false") &&
                                                   scope.code.origin == Origin::client;
  if (!setting && is_local) findings.plan.effects.sets_transaction = set_transaction;
  return true;
}

// Returns false if the server has no such function of its own, as far as is known without its catalog.
bool call_built_in(std::string_view name, const sql::Expressions& arguments, const Scope& scope) {
  note_session_call(name, arguments, scope);
  if (scope.mysql()) {
    note_mysql_call(name, arguments, scope);
  } else if (note_postgres_call(name, arguments, scope)) {
    return true;
  }
  const Builtin builtin = classify_function(scope.code.syntax.engine, name);
  apply_builtin(builtin, scope.findings());
  return builtin != Builtin::unlisted;
}

Routines find_routines(const sql::Name& name, const Scope& scope) {
  if (scope.mysql() || !name.qualifier.starts_with("pg_temp")) return scope.reach.names.routines(name, scope.code.path);
  const catalog::Routine* const own = scope.reach.temporaries.function(name.name);
  return own != nullptr ? Routines{own} : Routines();
}

// Returns false if nothing of this name is known.
bool run_all(const sql::Name& name, const Routines& routines, const sql::Expressions& arguments, const Scope& scope) {
  const auto is_built_in = [](const catalog::Routine* routine) { return routine->name.schema == "pg_catalog"; };
  const bool may_be_built_in =
      name.qualifier.empty() || name.qualifier == (scope.mysql() ? "mariadb_schema" : "pg_catalog");
  const bool is_listed = may_be_built_in && call_built_in(sql::folded(name.name), arguments, scope);
  for (const catalog::Routine* routine : routines) {
    if (!is_listed || !is_built_in(routine)) enter_routine(scope.reach, *routine, scope.code.runner);
  }
  return is_listed || !routines.empty();
}

// It may be newer than the catalog.
void call_unknown(Findings& findings) {
  findings.plan.has_unresolved_name = true;
  findings.run_unknown_function();
}

// PostgreSQL takes a type's name before one argument for a cast.
bool cast_if_type(const sql::Name& name, ValueClass argument, const Scope& scope) {
  if (scope.mysql() || (!is_common_type(name.name) && scope.reach.names.types(name.name).empty())) return false;
  convert_class(scope.reach, argument, class_of_type(scope.reach, name.name));
  convert_to_type(name, scope);
  return true;
}

std::vector<ValueClass> analyse_arguments(std::string_view name, const sql::Expressions& arguments,
                                          const Scope& scope) {
  const ValueClass meets = !scope.mysql() && takes_text(name) ? ValueClass::text : ValueClass::unknown;
  std::vector<ValueClass> classes;
  classes.reserve(arguments.size());
  for (const sql::Expression& argument : arguments) classes.push_back(analyse_expression(argument, scope, meets));
  return classes;
}

// MySQL converts each argument to its parameter's type.
void pass_arguments(const catalog::Routine& routine, std::span<const ValueClass> classes, const Scope& scope) {
  for (std::size_t index = 0; scope.mysql() && index < classes.size(); ++index) {
    const bool is_known = index < routine.parameters.size();
    convert_class(scope.reach, classes[index],
                  is_known ? class_of_type(scope.reach, routine.parameters[index].type_name) : ValueClass::unknown);
  }
}

// Two functions of MySQL's whose constants decide whether they give or need a date.
std::optional<ValueClass> class_by_constants(std::string_view name, const sql::Expressions& arguments,
                                             std::span<const ValueClass> classes, const Scope& scope) {
  if (!scope.mysql() || arguments.size() != 2) return std::nullopt;
  if (name == "extract") {
    const std::string& unit = arguments.front().name.name;
    if (!unit.starts_with("hour") && !unit.starts_with("mi") && !unit.starts_with("second"))
      convert_class(scope.reach, classes.back(), ValueClass::date);
    return ValueClass::other;
  }
  if (name != "str_to_date") return std::nullopt;
  const std::string format = literal_value(arguments.back(), scope).value_or("");
  const bool has_year = format.find("%Y") != std::string::npos || format.find("%y") != std::string::npos;
  return has_year ? ValueClass::date : ValueClass::time;
}

}  // namespace

void apply_builtin(Builtin builtin, Findings& findings) {
  switch (builtin) {
    case Builtin::unlisted:
    case Builtin::pure: break;
    case Builtin::changing: findings.bypass(Reason::volatile_value); break;
    case Builtin::connection: findings.bypass(Reason::connection_value); break;
    case Builtin::side_effect: findings.bypass(Reason::side_effect); break;
    case Builtin::runs_sql: findings.run_unknown_code(); break;
  }
}

void convert_to_type(const sql::Name& type, const Scope& scope) {
  if (scope.mysql()) return;
  Reach& reach = scope.reach;
  check_usage(reach, type, scope.code);
  // Its offset is that of today's date.
  if (type.name == "timetz") reach.findings.bypass(Reason::volatile_value);
  const bool is_known = use_type(reach, type.name, TypeUse::convert);
  if (is_common_type(type.name)) return;
  const auto temporaries = reach.temporaries.relations(type);
  const auto is_plain = [](const TemporaryObject* each) {
    return each->kind == TemporaryObject::Kind::table && each->code.empty();
  };
  if (!temporaries.empty()) reach.findings.bypass(Reason::temporary_table);
  reach.findings.run_code_of({.name = type.name}, std::nullopt);
  if ((!is_known && temporaries.empty()) || !std::ranges::all_of(temporaries, is_plain) || reach.distrusts(type.name)) {
    if (reach.context.schema != nullptr) call_unknown(reach.findings);
  }
}

ValueClass call_function(const sql::Name& name, const sql::Expressions& arguments, const Scope& scope) {
  Reach& reach = scope.reach;
  const std::string word = sql::folded(name.name);
  const Routines routines = find_routines(name, scope);
  const auto is_users = [](const catalog::Routine* routine) { return !is_native(*routine); };
  const bool has_users = std::ranges::any_of(routines, is_users);
  const std::vector<ValueClass> classes = analyse_arguments(has_users ? "" : word, arguments, scope);
  reach.findings.rest_on(name, scope.code.path);
  check_usage(reach, name, scope.code);
  const bool is_cast = classes.size() == 1 && cast_if_type(name, classes.front(), scope);
  const bool is_new = reach.findings.redefined.contains(word);
  if ((!run_all(name, routines, arguments, scope) && !is_cast) || is_new) call_unknown(reach.findings);
  if (is_cast && !has_users) return class_of_type(reach, name.name);
  if (const std::optional<ValueClass> known = class_by_constants(word, arguments, classes, scope)) return *known;
  if (!has_users) return class_of_result(reach, word, routines, classes);
  ValueClass result = ValueClass::other;
  for (const catalog::Routine* routine : routines) {
    pass_arguments(*routine, classes, scope);
    result = merge_classes(reach, result, class_of_type(reach, routine->result_type));
  }
  return result;
}

void call_if_function(const sql::Name& name, ValueClass argument, const Scope& scope) {
  Routines routines = find_routines(name, scope);
  std::erase_if(routines, [](const catalog::Routine* routine) { return routine->procedure; });
  scope.findings().rest_on(name, scope.code.path);
  cast_if_type(name, argument, scope);
  // The functions of no argument cannot be meant.
  if (!routines.empty() && !one_of(name.name, {"now", "random", "version"})) run_all(name, routines, {}, scope);
}

void call_procedure(const sql::Name& name, const sql::Expressions& arguments, const Scope& scope) {
  Findings& findings = scope.findings();
  const std::vector<ValueClass> classes = analyse_arguments({}, arguments, scope);
  findings.rest_on(name, scope.code.path);
  findings.plan.effects.uses_tables = true;
  check_usage(scope.reach, name, scope.code);
  const Routines routines = find_routines(name, scope);
  for (const catalog::Routine* routine : routines) {
    pass_arguments(*routine, classes, scope);
    enter_routine(scope.reach, *routine, scope.code.runner);
  }
  if (!routines.empty() && !findings.redefined.contains(sql::folded(name.name))) return;
  findings.plan.has_unresolved_name = true;
  findings.run_unknown_code();
}

void call_all_named(const sql::Remainder& remainder, const Scope& scope) {
  Findings& findings = scope.findings();
  for (const sql::Name& name : remainder.calls) {
    // It is most often a type, unless a routine has just been given that name.
    findings.rest_on(name, scope.code.path);
    findings.run_code_of(name, scope.code.path);
    const bool is_known = run_all(name, find_routines(name, scope), {}, scope);
    if ((!is_known && scope.reach.context.outdated) || findings.redefined.contains(sql::folded(name.name)))
      call_unknown(findings);
  }
  for (const sql::Name& name : remainder.names) {
    use_operator(scope.reach, name.name, name, scope.code);
    if (!scope.reach.names.types(name.name).empty()) use_type(scope.reach, name.name, TypeUse::store);
  }
}

}  // namespace cistern::analysis
