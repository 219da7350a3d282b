// The statements that are not queries, settings, definitions or transaction control.
#include <charconv>

#include "sql/literals.hpp"
#include "sql/statements.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

std::string statement_name(const Tokens& tokens, std::size_t at) {
  return tokens.mysql() ? tokens.folded_name(at) : tokens.name(at);
}

// The value of a range that is one string literal.
std::optional<std::string> only_string(const Tokens& tokens, Range range) {
  if (range.end != range.begin + 1 || tokens.kind(range.begin) != TokenKind::string) return std::nullopt;
  return string_value(tokens.text(range.begin), tokens.syntax());
}

void kill(const Statement& statement, Plan& plan) {
  const std::size_t at = statement.tokens.skip(statement.range.begin + 1, {"hard", "soft", "connection", "query"});
  const std::string_view digits = statement.tokens.text(at);
  if (!statement.alone || at + 1 != statement.range.end || statement.tokens.kind(at) != TokenKind::number) return;
  plan.bound_to_literals = true;
  std::uint64_t id = 0;
  const auto parsed = std::from_chars(digits.begin(), digits.end(), id);
  if (parsed.ec == std::errc() && parsed.ptr == digits.end()) plan.effects.kills = id;
  plan.effects.kills_query = plan.effects.kills && statement.tokens.is(at - 1, "query");
}

// Of a LOCK or an UNLOCK. The other forms are for backups, as is Percona's LOCK TABLES FOR BACKUP.
bool names_tables(const Statement& statement) {
  return one_of(statement.word(1), {"table", "tables"}) && statement.word(2) != "for";
}

void flush(const Statement& statement, Findings& findings) {
  Effects& effects = findings.plan.effects;
  effects.may_commit = true;
  if (statement.tokens.has(statement.range, {"lock", "export"})) {
    effects.locks_tables = true;
    findings.pin_connection(PinReason::read_lock);
  }
  if (!statement.tokens.has(statement.range, {"privileges"})) return;
  findings.redefine_everything();
  findings.plan.change->privileges = true;
}

}  // namespace

bool Interpreter::moves_rows(const Statement& statement) {
  const Tokens& tokens = statement.tokens;
  const std::string_view verb = statement.word(0);
  if (verb == "copy") {
    copy(statement);
  } else if (verb == "truncate") {
    truncate(statement);
  } else if (verb == "refresh") {
    const std::size_t name = tokens.skip(statement.range.begin + 1, {"materialized", "view", "concurrently"});
    reach_.refresh(tokens.qualified_name(name), statement.scope);
    const catalog::Schema* schema = reach_.context().schema;
    if (schema != nullptr && schema->has_event_triggers) reach_.run_unknown_code();
  } else if (verb == "load" && one_of(statement.word(1), {"data", "xml"})) {
    const QualifiedName name = tokens.qualified_name(tokens.find(statement.range, {"table"}) + 1);
    const bool replaces = tokens.has({statement.range.begin, name.range.begin}, {"replace"});
    reach_.write({name, {.insert = true, .remove = replaces}, std::nullopt}, statement.scope);
    reach_.user_calls(tokens, statement.range.from(name.range.end), statement.scope);
    note_output_variables(tokens, statement.range, findings_);
    note_variables(tokens, statement.range, findings_);
  } else if (verb == "load" && !tokens.mysql()) {
    findings_.pin_connection(PinReason::other);
    reach_.run_unknown_code();
  } else {
    return false;
  }
  return true;
}

void Interpreter::copy(const Statement& statement) {
  const Tokens& tokens = statement.tokens;
  const std::size_t subject = tokens.skip(statement.range.begin + 1, {"binary"});
  findings_.plan.effects.copies = findings_.plan.effects.uses_tables = true;
  const std::size_t direction = tokens.find(statement.range, {"from", "to"});
  if (tokens.is(direction + 1, "program")) reach_.run_unknown_code();
  if (tokens.is(subject, "(")) {
    reach_.query(tokens, tokens.inside(subject), statement.scope);
  } else if (tokens.is(direction, "from")) {
    reach_.write({tokens.qualified_name(subject), {.insert = true}, std::nullopt}, statement.scope);
    reach_.user_calls(tokens, statement.range.from(direction), statement.scope);
  } else {
    reach_.query(tokens, tokens.qualified_name(subject).range, statement.scope);
  }
}

void Interpreter::truncate(const Statement& statement) {
  const Tokens& tokens = statement.tokens;
  findings_.plan.effects.may_commit |= tokens.mysql();
  for (const Range item : tokens.split(statement.range.from(statement.range.begin + 1), ",")) {
    const std::size_t name =
        tokens.mysql() ? tokens.skip(item.begin, {"table"}) : tokens.skip(item.begin, {"table", "only", "("});
    reach_.write({tokens.qualified_name(name), {.truncate = true}, std::nullopt}, statement.scope);
  }
  // It empties every table that refers to these, and the catalog lists only the keys that have actions.
  if (tokens.has(statement.range, {"cascade"})) findings_.write_anywhere();
}

bool Interpreter::runs_code(const Statement& statement) {
  const Tokens& tokens = statement.tokens;
  const std::string_view verb = statement.word(0);
  const std::size_t second = statement.range.begin + 1;
  if (verb == "call") {
    const QualifiedName name = tokens.qualified_name(second);
    note_output_variables(tokens, statement.range, findings_);
    reach_.call_procedure(name, statement.scope);
    reach_.query(tokens, statement.range.from(name.range.end), statement.scope);
  } else if (verb == "do" && tokens.mysql()) {
    reach_.query(tokens, statement.range.from(second), statement.scope);
  } else if (verb == "do") {
    anonymous_block(statement);
  } else if (verb == "prepare") {
    prepare(statement);
  } else if (verb == "execute") {
    execute(statement);
  } else if (verb == "deallocate" || (verb == "drop" && statement.word(1) == "prepare")) {
    const std::size_t name = statement.range.end - 1;
    findings_.plan.effects.deallocates.push_back(tokens.is(name, "all") ? "" : statement_name(tokens, name));
  } else if (verb == "declare" && !tokens.mysql()) {
    findings_.plan.effects.uses_tables = true;
    const std::size_t head_end = tokens.find(statement.range, {"for"});
    if (tokens.is(head_end - 1, "hold") && tokens.is(head_end - 2, "with"))
      findings_.pin_connection(PinReason::held_cursor);
    reach_.query(tokens, statement.range.from(head_end + 1), statement.scope);
  } else {
    return false;
  }
  if (verb == "call" || verb == "do" || verb == "execute") {
    // Code that could not be read may also have ended the transaction, or begun one.
    Effects& effects = findings_.plan.effects;
    effects.may_begin |= verb == "call";
    if (findings_.writes_anywhere || verb == "call")
      effects.may_begin = effects.may_commit = effects.may_roll_back = true;
  }
  return true;
}

void Interpreter::anonymous_block(const Statement& statement) {
  const Tokens& tokens = statement.tokens;
  findings_.plan.bound_to_literals = findings_.plan.effects.uses_tables = true;
  Range code = statement.range.from(statement.range.begin + 1);
  if (tokens.is(code.begin, "language") && tokens.name(code.begin + 1) == "plpgsql") code.begin += 2;
  if (tokens.is(code.end - 2, "language") && tokens.name(code.end - 1) == "plpgsql") code.end -= 2;
  const std::optional<std::string> text = only_string(tokens, code);
  if (!text) return reach_.run_unknown_code();
  nested_text(*text, tokens.syntax(), {std::nullopt, Origin::routine, statement.scope.depth + 1});
}

void Interpreter::prepare(const Statement& statement) {
  const Tokens& tokens = statement.tokens;
  const std::size_t name = statement.range.begin + 1;
  NamedStatement prepared{statement_name(tokens, name), std::nullopt};
  const Range source = statement.range.from(tokens.find(statement.range.from(name + 1), {"as", "from"}) + 1);
  // A routine may or may not get as far as its PREPARE.
  if (statement.scope.origin != Origin::routine && tokens.doubtful_gates() == 0) {
    prepared.text = tokens.mysql() ? only_string(tokens, source) : std::string(tokens.text(source));
  }
  findings_.plan.bound_to_literals = true;
  findings_.plan.effects.uses_tables |= !tokens.mysql();
  findings_.pin_connection(PinReason::prepared_statement);
  executed_.erase(prepared.name);
  prepared_[prepared.name] = prepared.text;
  findings_.plan.effects.prepares.push_back(std::move(prepared));
}

void Interpreter::execute(const Statement& statement) {
  const Tokens& tokens = statement.tokens;
  const Range rest = statement.range.from(statement.range.begin + 2);
  reach_.query(tokens, rest, statement.scope);
  note_output_variables(tokens, rest, findings_);
  std::optional<std::string> text;
  if (tokens.mysql() && statement.word(1) == "immediate" && !rest.empty() && !tokens.is(rest.begin, "using")) {
    findings_.plan.bound_to_literals = true;
    text = only_string(tokens, {rest.begin, tokens.find(rest, {"using"})});
  } else {
    const std::string name = statement_name(tokens, statement.range.begin + 1);
    if (!executed_.insert(name).second) {
      if (findings_.plan.change) reach_.run_unknown_code();
      return;
    }
    if (const auto found = prepared_.find(name); found != prepared_.end()) {
      text = found->second;
    } else {
      findings_.plan.bound_to_connection = true;
      if (reach_.context().find_prepared) text = reach_.context().find_prepared(name);
    }
  }
  if (!text) return reach_.run_unknown_code();
  // It was prepared under settings that are no longer known.
  Syntax syntax = tokens.syntax();
  if (tokens.mysql()) syntax.double_quotes = DoubleQuotes::unknown;
  nested_text(*text, syntax, {std::nullopt, Origin::dynamic, statement.scope.depth + 1});
}

bool Interpreter::inspects(const Statement& statement) {
  const Tokens& tokens = statement.tokens;
  const std::string_view verb = statement.word(0);
  Effects& effects = findings_.plan.effects;
  const bool analyses_table = one_of(statement.word(1), {"table", "tables", "local", "no_write_to_binlog"});
  if (one_of(verb, {"explain", "describe", "desc"}) || (verb == "analyze" && tokens.mysql() && !analyses_table)) {
    explain(statement);
  } else if (verb == "show") {
    effects.reads_diagnostics |= tokens.mysql() && one_of(statement.word(1), {"warnings", "errors", "count"});
    effects.shows_warnings =
        statement.alone && statement.word(1) == "warnings" && statement.range.end == statement.range.begin + 2;
    reach_.user_calls(tokens, statement.range.from(tokens.find(statement.range, {"where"})), statement.scope);
  } else if (verb == "get" && tokens.mysql()) {
    effects.reads_diagnostics = true;
    note_output_variables(tokens, statement.range, findings_);
  } else if (one_of(verb, {"fetch", "move", "checksum", "handler", "help"})) {
    effects.uses_tables = true;
    if (verb == "handler" && tokens.has(statement.range, {"open"})) findings_.pin_connection(PinReason::held_cursor);
  } else {
    return false;
  }
  return true;
}

void Interpreter::explain(const Statement& statement) {
  const Tokens& tokens = statement.tokens;
  findings_.plan.effects.uses_tables = true;
  std::size_t at = statement.range.begin + 1;
  bool runs = statement.word(0) == "analyze";
  if (tokens.is(at, "(") && !is_query(tokens, at + 1)) {
    for (const Range option : tokens.split(tokens.inside(at), ",")) {
      runs |= one_of(tokens.folded_name(option.begin), {"analyze", "analyse"});
    }
    at = tokens.after(at);
  }
  while (tokens.is_any(at, {"analyze", "analyse", "verbose", "extended", "partitions", "format"})) {
    runs |= tokens.is_any(at, {"analyze", "analyse"});
    at += tokens.is(at, "format") ? 3 : 1;
  }
  if (runs) {
    inner_statement(statement, statement.range.from(at));
  } else {
    reach_.user_calls(tokens, statement.range.from(at), statement.scope);  // Planning may call them.
  }
}

bool Interpreter::maintains(const Statement& statement) {
  const std::string_view verb = statement.word(0);
  const bool mysql = statement.tokens.mysql();
  Effects& effects = findings_.plan.effects;
  if (verb == "lock") {
    effects.uses_tables = true;
    effects.private_view |= !mysql;
    if (mysql) effects.locks_tables = effects.may_commit = effects.may_begin = true;
    if (mysql) findings_.pin_connection(names_tables(statement) ? PinReason::table_lock : PinReason::server_lock);
  } else if (verb == "listen") {
    findings_.pin_connection(PinReason::listen);
  } else if (verb == "unlock") {
    effects.may_commit = true;
    effects.unlocks_tables |= statement.scope.origin != Origin::routine && statement.word(1) != "instance";
    if (names_tables(statement)) note_release(statement, Release::unlock_tables, effects);
  } else if (verb == "flush") {
    flush(statement, findings_);
  } else if (verb == "kill") {
    kill(statement, findings_.plan);
    reach_.user_calls(statement.tokens, statement.range, statement.scope);
  } else if (verb == "comment" && reach_.context().schema != nullptr && reach_.context().schema->has_event_triggers) {
    reach_.run_unknown_code();
  } else if (one_of(verb, {"analyze", "analyse", "vacuum", "cluster", "reindex", "comment", "optimize", "check",
                           "repair", "cache", "purge", "reset", "backup"})) {
    effects.uses_tables = true;
    effects.may_commit |= mysql;
    if (verb == "backup") findings_.pin_connection(PinReason::server_lock);
  } else {
    return one_of(verb, {"unlisten", "notify", "close", "checkpoint", "signal", "resignal"});
  }
  return true;
}

}  // namespace cistern::sql
