#include <algorithm>

#include "sql/statements.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

void begin(const Statement& statement, Effects& effects) {
  effects.may_begin = true;
  effects.plain_begin = statement.alone;
  effects.uses_tables |= statement.tokens.has(statement.range, {"snapshot"});
  if (statement.tokens.mysql()) {
    effects.may_commit = true;
    // It ends LOCK TABLES, but not FLUSH TABLES WITH READ LOCK, which keeps no read from seeing what others see.
    effects.unlocks_tables |= statement.scope.origin != Origin::routine;
    note_release(statement, Release::begin, effects);
  }
  read_transaction_modes(statement, effects);
}

void end(const Statement& statement, bool commits, Effects& effects) {
  const Tokens& tokens = statement.tokens;
  (commits ? effects.may_commit : effects.may_roll_back) = true;
  if (tokens.has(statement.range, {"to"})) return;
  const std::size_t chain = tokens.find(statement.range, {"chain"});
  const bool chains = chain < statement.range.end && !tokens.is(chain - 1, "no");
  effects.may_begin |= chains;
  effects.ends |= statement.scope.origin == Origin::client;
  effects.plain_end = statement.alone && !chains;
}

// What a prepared transaction did is not known to the connection that commits it.
void commit_prepared(Findings& findings) {
  findings.plan.effects.may_commit = true;
  findings.write_anywhere();
  if (findings.engine == Engine::postgres) findings.redefine_everything();
}

void xa(std::string_view verb, Findings& findings) {
  Effects& effects = findings.plan.effects;
  effects.may_begin |= verb == "start" || verb == "begin";
  if (verb == "start" || verb == "begin") findings.pin_connection(PinReason::server_lock);
  effects.may_roll_back |= verb == "rollback";
  effects.may_commit |= verb == "prepare";
  if (verb == "commit") commit_prepared(findings);
}

}  // namespace

void note_release(const Statement& statement, Release release, Effects& effects) {
  // The server may skip a routine's branch, or a comment for another version.
  if (statement.scope.origin == Origin::client && statement.tokens.doubtful_gates() == 0)
    effects.releases = std::max(effects.releases, release);
}

void read_transaction_modes(const Statement& statement, Effects& effects) {
  const Tokens& tokens = statement.tokens;
  std::optional<Isolation> level;
  for (std::size_t at = statement.range.begin; at < statement.range.end; ++at) {
    effects.sets_transaction |= tokens.is_any(at, {"isolation", "read", "deferrable"});
    if (tokens.is(at, "serializable")) level = Isolation::serializable;
    if (tokens.is(at, "repeatable")) level = Isolation::repeatable_read;
    if (tokens.is(at, "committed")) level = Isolation::read_committed;
    if (tokens.is(at, "uncommitted")) level = Isolation::read_uncommitted;
  }
  if (statement.alone) {
    effects.isolation = level;
  } else {
    effects.hides_isolation |= level.has_value();
  }
}

bool analyse_transaction(const Statement& statement, Findings& findings) {
  const std::string_view verb = statement.word(0);
  const std::string_view second = statement.word(1);
  const bool mysql = statement.tokens.mysql();
  Effects& effects = findings.plan.effects;
  // In MariaDB, BEGIN may also open a block of code.
  const bool opens_block = mysql && statement.range.end > statement.range.begin + (second == "work" ? 2 : 1);
  if ((verb == "begin" && !opens_block) || (verb == "start" && second == "transaction")) {
    begin(statement, effects);
  } else if (verb == "commit" && second == "prepared") {
    commit_prepared(findings);
  } else if (verb == "commit" || (verb == "end" && !mysql)) {
    end(statement, true, effects);
  } else if (verb == "rollback" || verb == "abort") {
    if (second != "prepared") end(statement, false, effects);
  } else if (verb == "prepare" && second == "transaction" &&
             statement.tokens.kind(statement.range.begin + 2) == TokenKind::string) {
    effects.may_commit = effects.may_roll_back = true;
  } else if (verb == "xa") {
    xa(second, findings);
  } else {
    effects.sets_savepoint |= verb == "savepoint";
    return verb == "savepoint" || verb == "release";
  }
  return true;
}

}  // namespace cistern::sql
