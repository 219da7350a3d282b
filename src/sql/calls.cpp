#include <algorithm>
#include <map>

#include "sql/literals.hpp"
#include "sql/reach.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

// The first argument, if it is a string literal with at most a cast.
std::optional<std::string> literal_argument(const Tokens& tokens, std::size_t open) {
  const std::size_t first = open + 1;
  const std::size_t next = tokens.is(first + 1, "::") && tokens.is(first + 2, "text") ? first + 3 : first + 1;
  if (tokens.kind(first) != TokenKind::string || !tokens.is_any(next, {",", ")"})) return std::nullopt;
  return string_value(tokens.text(first), tokens.syntax());
}

void read_setting(const std::optional<std::string>& given, Findings& findings) {
  const std::string name = folded(given.value_or(""));
  if (name.empty() || !is_ascii(name) || name == "application_name" || name.starts_with("transaction_")) {
    findings.bypass(Reason::connection_value);
  } else {
    findings.plan.settings.push_back(name);
  }
}

void note_session_call(std::string_view name, bool has_arguments, Findings& findings) {
  Effects& effects = findings.plan.effects;
  effects.reads_last_id |= one_of(name, {"currval", "lastval"}) || (name == "last_insert_id" && !has_arguments);
  effects.moves_sequence |= one_of(name, {"nextval", "setval"}) || (name == "last_insert_id" && has_arguments);
  if (one_of(name, {"get_lock", "pg_advisory_lock", "pg_advisory_lock_shared", "pg_try_advisory_lock",
                    "pg_try_advisory_lock_shared"})) {
    findings.pin_connection(PinReason::named_lock);
  }
  if (one_of(name, {"connection_id", "pg_backend_pid"})) findings.pin_connection(PinReason::connection_id);
  // A backup, an origin and a temporary slot belong to the connection.
  if (one_of(name, {"setseed", "pg_backup_start", "pg_start_backup", "pg_replication_origin_session_setup",
                    "pg_create_logical_replication_slot", "pg_create_physical_replication_slot",
                    "pg_copy_logical_replication_slot", "pg_copy_physical_replication_slot"})) {
    findings.pin_connection(PinReason::other);
  }
}

// In DDL, a list of columns follows the name of a table or a key.
bool may_be_call(const Tokens& tokens, const QualifiedName& name) {
  const std::size_t at = name.range.begin;
  const bool names_key = tokens.is_any(at - 1, {"references", "key", "index", "unique"});
  return tokens.is_plain_name(at) && !names_key && !tokens.is(at, "unique");
}

// Whether a write that comes shortly before, in the same text, is what ROW_COUNT() asks about.
bool follows_write(const Tokens& tokens, std::size_t call) {
  constexpr std::size_t furthest = 512;
  bool earlier_statement = false;
  for (std::size_t at = call; at-- > call - std::min(call, furthest);) {
    earlier_statement |= tokens.is(at, ";");
    const bool writes = tokens.is_any(at, {"insert", "replace", "update", "delete"}) && !tokens.is(at + 1, "(");
    if (earlier_statement && writes && !tokens.is(at - 1, "for")) return true;
  }
  return false;
}

}  // namespace

// MariaDB's NEXT VALUE FOR s, and s.nextval in its Oracle mode.
void note_sequence_syntax(const Tokens& tokens, std::size_t at, Findings& findings) {
  const bool standard = tokens.is(at, "value") && tokens.is(at + 1, "for");
  if (!standard && tokens.kind(at) != TokenKind::member) return;
  if (standard) findings.bypass(Reason::side_effect);
  const std::string which = tokens.folded_name(standard ? at - 1 : at);
  findings.plan.effects.moves_sequence |= which == (standard ? "next" : "nextval");
  // Only the connection knows the value that it took.
  if (which == (standard ? "next" : "nextval")) findings.pin_connection(PinReason::other);
  findings.plan.effects.reads_last_id |= which == (standard ? "previous" : "currval");
}

bool is_native(const catalog::Routine& routine) {
  return routine.language == catalog::Language::compiled || routine.name.schema == "pg_catalog";
}

void Reach::apply(Builtin builtin) {
  switch (builtin) {
    case Builtin::unlisted:
    case Builtin::pure: break;
    case Builtin::changing: findings_.bypass(Reason::volatile_value); break;
    case Builtin::connection: findings_.bypass(Reason::connection_value); break;
    case Builtin::side_effect: findings_.bypass(Reason::side_effect); break;
    case Builtin::runs_sql: run_unknown_code(); break;
  }
}

void Reach::run_unknown_code() {
  findings_.do_anything(Reason::opaque_routine, mysql() ? StateChange::unknowable : StateChange::settings);
  findings_.pin_connection(PinReason::unknown_code);
}

void Reach::call(const Tokens& tokens, const Call& call, const Scope& scope) {
  const std::string name = folded(call.name.name);
  const Routines routines = names_.routines(call.name, scope.path);
  if (call.certain || !routines.empty()) findings_.rest_on(name);
  for (const catalog::Routine* routine : routines) {
    if (!is_native(*routine)) enter(*routine);
  }
  const bool native = std::ranges::any_of(routines, [](const auto* routine) { return is_native(*routine); });
  if (native || call.name.schema.empty() || (!mysql() && call.name.schema == "pg_catalog")) {
    if (call_special(tokens, call, name, scope)) return;
    if (const Builtin builtin = classify_function(context_.syntax.engine, name); builtin != Builtin::unlisted) {
      apply(builtin);
      return;
    }
  }
  for (const catalog::Routine* routine : routines) {
    if (is_native(*routine)) call_native(*routine);
  }
  if (routines.empty() && call.certain) call_unknown();
}

// The built-in functions whose arguments matter, or that the connection must know of.
bool Reach::call_special(const Tokens& tokens, const Call& call, std::string_view name, const Scope& scope) {
  const std::size_t open = call.name.range.end;
  Plan& plan = findings_.plan;
  note_session_call(name, !tokens.is(open + 1, ")"), findings_);
  if (mysql()) {
    plan.effects.reads_found_rows |= name == "found_rows";
    if (name == "row_count" && !follows_write(tokens, open))
      plan.effects.reads_diagnostics = plan.effects.counts_rows = true;
    if (name == "nextval") findings_.pin_connection(PinReason::other);
    if (name == "unix_timestamp" && tokens.is(open + 1, ")")) apply(Builtin::changing);
    return false;
  }
  if (name == "age" && !tokens.has(tokens.inside(open), {","})) apply(Builtin::changing);
  if (name == "pg_reload_conf" && !plan.change) plan.change.emplace();
  if (name != "current_setting" && name != "set_config") return false;
  const std::optional<std::string> setting = literal_argument(tokens, open);
  plan.bound_to_literals |= scope.origin == Origin::client && tokens.kind(open + 1) == TokenKind::string;
  if (name == "current_setting") {
    read_setting(setting, findings_);
    return true;
  }
  apply(Builtin::side_effect);
  const std::size_t last = tokens.inside(open).end - 1;
  const bool local = tokens.is(last, "true") && tokens.is(last - 1, ",");
  if (!setting && !local) findings_.pin_connection(PinReason::other);
  set_parameter(folded(setting.value_or("")), findings_);
  return true;
}

void Reach::call_native(const catalog::Routine& routine) {
  const std::string& name = routine.name.name;
  const bool own = routine.name.schema == "pg_catalog";
  // Some that are declared immutable look into the system catalogs.
  const bool inspects = name.starts_with("pg_") || name == "satisfies_hash_partition" || name == "ts_lexize";
  if (routine.volatility == catalog::Volatility::immutable && !inspects) return;
  if (routine.volatility != catalog::Volatility::changing) {
    findings_.bypass(own ? Reason::connection_value : Reason::opaque_routine);
  } else if (own) {
    // Those that run SQL are listed by name, and the others write only to system tables.
    findings_.bypass(Reason::side_effect);
  } else {
    run_unknown_code();
  }
}

// It may be newer than the catalog. MySQL's functions can run no DDL, and this may well be a built-in one.
void Reach::call_unknown() {
  findings_.plan.has_unresolved_name = true;
  if (!mysql()) {
    run_unknown_code();
    return;
  }
  findings_.bypass(Reason::opaque_routine);
  findings_.write_anywhere();
  findings_.change_state(StateChange::settings);
  findings_.pin_connection(PinReason::unknown_code);
}

void Reach::call_procedure(const QualifiedName& name, const Scope& scope) {
  findings_.rest_on(name.name);
  findings_.plan.effects.uses_tables = true;
  const Routines routines = names_.routines(name, scope.path);
  for (const catalog::Routine* routine : routines) {
    if (is_native(*routine)) {
      run_unknown_code();
    } else {
      enter(*routine);
    }
  }
  if (!routines.empty()) return;
  findings_.plan.has_unresolved_name = true;
  run_unknown_code();
}

bool Reach::user_calls(const Tokens& tokens, Range range, const Scope& scope) {
  bool found = false;
  for (std::size_t at = range.begin; at < range.end;) {
    const QualifiedName name = tokens.qualified_name(at);
    at = std::max(name.range.end, at + 1);
    if (name.name.empty()) continue;
    if (context_.schema != nullptr) call_indirectly(name.name);
    if (mysql()) note_sequence_syntax(tokens, at - 1, findings_);
    if (!tokens.is(at, "(")) continue;
    if (mysql()) call_special(tokens, {name}, folded(name.name), scope);
    const Routines routines = names_.routines(name, scope.path);
    if (routines.empty() && may_be_call(tokens, name)) call_if_new(name.name);
    for (const catalog::Routine* routine : routines) {
      if (is_native(*routine)) continue;
      enter(*routine);
      found = true;
    }
  }
  return found;
}

// A name before a bracket that the catalog lacks is most often a type, unless a routine has just been given it.
void Reach::call_if_new(std::string_view name) {
  findings_.rest_on(name);
  findings_.run_code_of(name);
  if (context_.outdated || findings_.new_routines.contains(folded(name))) call_unknown();
}

// PostgreSQL reads `t.f` as `f(t)` when `t` has no such column, and `(x).f` as `f(x)`.
void Reach::call_attributes(const Tokens& tokens, Range range, const Usage& usage, const Scope& scope) {
  std::map<std::string, Relations> rows;
  for (const Source& source : usage.sources) {
    const Relations found = names_.relations(source.name, scope.path);
    Relations& known = rows[source.alias.empty() ? source.name.name : source.alias];
    known.insert(known.end(), found.begin(), found.end());
    make_set(known);
  }
  for (std::size_t at = range.begin; at < range.end; ++at) {
    if (!tokens.is(at - 1, ".") || !tokens.is_name(at) || tokens.is_any(at + 1, {"(", "."})) continue;
    const QualifiedName name{"", tokens.name(at), {at, at + 1}};
    const Routines routines = names_.routines(name, scope.path);
    if (routines.empty()) continue;
    const Relations& tables = rows[tokens.name(at - 2)];
    const auto has_column = [&](const auto* table) { return names_.column(*table, name.name) != nullptr; };
    if (!tables.empty() && std::ranges::all_of(tables, has_column)) continue;
    const Builtin builtin = classify_function(Engine::postgres, name.name);
    for (const catalog::Routine* routine : routines) {
      if (!is_native(*routine)) {
        enter(*routine);
      } else if (!tokens.is_name(at - 2) && builtin == Builtin::unlisted) {
        call_native(*routine);
      } else if (!tokens.is_name(at - 2)) {
        apply(name.name == "age" ? Builtin::changing : builtin);
      }
    }
  }
}

void Reach::call_indirectly(std::string_view key) {
  const auto [first, last] = context_.schema->indirect_calls.equal_range(key);
  for (auto entry = first; entry != last; ++entry) {
    if (!seen_.insert(entry->second.data()).second) continue;
    bodies_.push_back({entry->second, {}, {.origin = Origin::expression}});
  }
}

void Reach::enter(const catalog::Routine& routine) {
  if (distrusted_) run_unknown_code();
  if (!seen_.insert(&routine).second) return;
  findings_.rest_on(routine.name.name);
  findings_.run_code_of(routine.name.name);
  findings_.runs_routines = true;
  if (routine.language == catalog::Language::unreadable) {
    run_unknown_code();
    return;
  }
  // On PostgreSQL the path inside depends on the routine's owner and settings, and on its caller's.
  Body body{routine.body, {.backslash_escapes = context_.syntax.backslash_escapes}, {.origin = Origin::routine}};
  if (mysql()) {
    const auto has_mode = [&](std::string_view mode) { return routine.sql_mode.find(mode) != std::string::npos; };
    body.syntax = {.engine = Engine::mysql,
                   .backslash_escapes = !has_mode("NO_BACKSLASH_ESCAPES"),
                   .double_quotes = has_mode("ANSI_QUOTES") ? DoubleQuotes::identifier : DoubleQuotes::string};
    body.scope.path = std::span(&routine.name.schema, 1);
    body.scope.locals = routine.parameters;
    // In this mode a procedure is called by its bare name.
    if (has_mode("ORACLE")) run_unknown_code();
  }
  const auto changes_lexing = [](const std::string& setting) { return setting.starts_with("standard_conforming"); };
  if (std::ranges::any_of(routine.settings, changes_lexing) && routine.body.find('\\') != std::string::npos) {
    run_unknown_code();
  }
  bodies_.push_back(body);
  queue_expression(routine.argument_defaults, routine.name);
}

}  // namespace cistern::sql
