#include "sql/statements.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

void set_transaction(const Statement& statement, bool for_session, Findings& findings) {
  findings.plan.effects.sets_transaction = true;
  if (for_session) {
    findings.change_state(StateChange::settings);
  } else {
    read_transaction_modes(statement, findings.plan.effects);
  }
}

void postgres_set(const Statement& statement, Findings& findings) {
  const Tokens& tokens = statement.tokens;
  std::size_t at = statement.range.begin + 1;
  if (!tokens.is(at + 1, ".")) at = tokens.skip(at, {"local", "session"});
  std::string key = tokens.folded_name(at);
  for (; tokens.is(at + 1, "."); at += 2) key += '.' + tokens.folded_name(at + 2);
  if (key == "transaction" && statement.word(0) == "reset") {
    set_parameter("transaction_isolation", findings);
  } else if (key == "transaction" || key == "characteristics") {
    set_transaction(statement, key == "characteristics", findings);
  } else if (key == "all") {
    findings.change_state(StateChange::reset);
    findings.plan.effects.sets_application_name = true;
  } else if (key != "constraints") {
    set_parameter(key, findings);
  }
}

void discard(const Statement& statement, Findings& findings) {
  if (statement.word(1) != "all") return;
  findings.change_state(StateChange::reset);
  findings.plan.effects.sets_application_name = true;
  note_release(statement, Release::discard_all, findings.plan.effects);
  findings.plan.effects.deallocates.emplace_back();
}

// For a bare name in a routine. The server's names without an underscore, such as `version` and `port`, are global but
// for the few here.
bool is_session_variable(std::string_view name, const Scope& scope, const catalog::Schema* schema) {
  if (std::ranges::binary_search(scope.locals, name)) return false;
  if (name.find('_') == std::string_view::npos) {
    return one_of(name, {"autocommit", "character", "charset", "identity", "names", "profiling", "role", "timestamp",
                         "transaction"});
  }
  return schema == nullptr || !schema->variables || schema->variables->contains(name);
}

bool is_user_variable(const Tokens& tokens, std::size_t at) {
  return tokens.kind(at) == TokenKind::variable && !tokens.word(at).starts_with("@@");
}

// From `@@session.name`, the name alone.
std::string system_variable(const Tokens& tokens, std::size_t at) {
  std::string name(tokens.word(at).substr(2));
  if (name.ends_with('.')) name += tokens.folded_name(at + 1);
  std::erase(name, '`');
  return name.substr(name.rfind('.') + 1);
}

void note_session_variable(const std::string& name, Findings& findings) {
  std::vector<std::string>& sets = findings.plan.effects.sets;
  if (one_of(name, {"names", "character", "charset", "char"})) {
    sets.insert(sets.end(),
                {"character_set_client", "character_set_connection", "character_set_results", "collation_connection"});
  } else if (!one_of(name, {"transaction", "password", "default", "role", "resource", ""})) {
    sets.push_back(name);
  }
  findings.plan.effects.moves_sequence |= name == "last_insert_id" || name == "identity";
  if (one_of(name, {"timestamp", "insert_id", "rand_seed1", "rand_seed2", "resource"}))
    findings.pin_connection(PinReason::other);
}

// `scope` is the last GLOBAL, SESSION or the like in the list so far, which holds for the bare names after it.
void mysql_set_item(const Statement& item, std::string_view& scope, const Reach& reach) {
  Findings& findings = reach.findings();
  const Tokens& tokens = item.tokens;
  const std::size_t at = tokens.skip(item.range.begin, {"session", "local", "global", "persist", "persist_only"});
  const bool variable = tokens.kind(at) == TokenKind::variable;
  if (is_user_variable(tokens, at)) return findings.pin_connection(PinReason::user_variable);
  if (at != item.range.begin) scope = item.word(0);
  const std::string_view full = variable ? tokens.word(at).substr(2) : "";
  const std::string name = variable ? system_variable(tokens, at) : tokens.folded_name(at);
  const bool bare = !variable && at == item.range.begin;
  if (item.scope.origin == Origin::routine && bare && !is_session_variable(name, item.scope, reach.context().schema))
    return;
  findings.bypass(Reason::side_effect);

  Effects& effects = findings.plan.effects;
  const bool global =
      variable ? full.starts_with("global.") || full.starts_with("persist") : !one_of(scope, {"session", "local"});
  if (!global) note_session_variable(name, findings);
  if (global && !findings.plan.change) findings.plan.change.emplace();
  if (name == "autocommit") {
    effects.may_begin = effects.may_commit = true;
  } else if (name == "transaction") {
    set_transaction(item, !bare, findings);
  } else if (name == "password" || name == "default") {
    effects.may_commit = true;
    findings.redefine_everything();
    findings.plan.change->privileges = true;
  } else {
    const bool transactional = name.starts_with("tx_") || name.starts_with("transaction_");
    effects.sets_transaction |= transactional;
    // With two signs and no scope, it applies to the next transaction only.
    effects.hides_isolation |= transactional && variable && full.find('.') == std::string::npos;
    effects.sets_role |= name == "role";
    findings.change_state(name == "role" ? StateChange::custom : StateChange::settings);
  }
}

void mysql_set(const Statement& statement, Reach& reach) {
  const Tokens& tokens = statement.tokens;
  const Range list = statement.range.from(statement.range.begin + 1);
  std::string_view scope = "session";
  if (tokens.is(tokens.skip(list.begin, {"session", "local", "global"}), "transaction")) {
    return mysql_set_item(statement.from(list.begin), scope, reach);
  }
  for (const Range item : tokens.split(list, ",")) {
    mysql_set_item({tokens, item, statement.scope, false}, scope, reach);
    if (statement.scope.origin == Origin::routine) continue;  // The whole body is read as a query.
    reach.query(tokens, item.from(tokens.find(item, {"=", ":="}) + 1), statement.scope);
  }
}

}  // namespace

void note_variables(const Tokens& tokens, Range range, Findings& findings) {
  Effects& effects = findings.plan.effects;
  bool receives = false;  // In the list after INTO.
  bool diagnostics = false;
  for (std::size_t at = range.begin; at < range.end; ++at) {
    receives = tokens.is(at - 1, "into") || (receives && (tokens.is(at, ",") || tokens.is(at - 1, ",")));
    diagnostics = tokens.is(at, "diagnostics") || (diagnostics && !tokens.is(at, ";"));
    if (is_user_variable(tokens, at)) {
      if (receives || diagnostics || tokens.is(at + 1, ":=")) findings.pin_connection(PinReason::user_variable);
    } else if (tokens.kind(at) == TokenKind::variable) {
      const std::string name = system_variable(tokens, at);
      effects.reads_diagnostics |= name == "warning_count" || name == "error_count";
      effects.reads_last_id |= name == "last_insert_id" || name == "identity";
    }
  }
}

void note_output_variables(const Tokens& tokens, Range range, Findings& findings) {
  for (std::size_t at = range.begin; at < range.end; ++at) {
    if (is_user_variable(tokens, at)) findings.pin_connection(PinReason::user_variable);
  }
}

// An empty name stands for any.
void set_parameter(std::string_view name, Findings& findings) {
  Effects& effects = findings.plan.effects;
  effects.sets_application_name |= name.empty() || name == "application_name";
  if (name == "application_name") return;
  if (name == "seed") findings.pin_connection(PinReason::other);
  if (name.find('.') != std::string_view::npos) effects.sets.emplace_back(name);
  effects.sets_transaction |=
      name.empty() || name.starts_with("transaction_") || name.starts_with("default_transaction_");
  effects.hides_isolation |= name == "transaction_isolation";
  const bool custom = name == "role" || name.find('.') != std::string_view::npos;
  findings.change_state(custom ? StateChange::custom : StateChange::settings);
}

bool analyse_setting(const Statement& statement, Reach& reach) {
  const std::string_view verb = statement.word(0);
  const bool mysql = statement.tokens.mysql();
  Findings& findings = reach.findings();
  if (mysql && verb == "set") {
    mysql_set(statement, reach);
  } else if (mysql && verb == "use") {
    findings.change_state(StateChange::settings);
    if (statement.alone) findings.plan.effects.use_database = statement.tokens.name(statement.range.begin + 1);
  } else if (!mysql && (verb == "set" || verb == "reset")) {
    postgres_set(statement, findings);
  } else if (!mysql && verb == "discard") {
    discard(statement, findings);
  } else {
    return false;
  }
  return true;
}

}  // namespace cistern::sql
