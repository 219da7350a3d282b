#include "sql/grammar.hpp"

namespace cistern::sql {
namespace {

using Control = TransactionControl;

Isolation parse_isolation(Cursor& cursor) {
  if (cursor.accept("serializable")) return Isolation::serializable;
  if (cursor.accept_all({"repeatable", "read"})) return Isolation::repeatable_read;
  if (cursor.accept_all({"read", "committed"})) return Isolation::read_committed;
  Cursor::require(cursor.accept_all({"read", "uncommitted"}));
  return Isolation::read_uncommitted;
}

Control parse_modes(Cursor& cursor, Control::Verb verb) {
  Control control{verb};
  for (; !cursor.ends_statement(); cursor.accept(",")) {
    if (cursor.accept_all({"with", "consistent", "snapshot"})) {
      control.takes_snapshot = true;
      continue;
    }
    control.has_modes = true;
    if (cursor.accept_all({"isolation", "level"})) {
      control.isolation = parse_isolation(cursor);
    } else if (cursor.accept("snapshot")) {
      control.takes_snapshot = true;
      cursor.take_string();
    } else if (cursor.accept("read")) {
      control.access = cursor.is("only") ? Access::read_only : Access::read_write;
      cursor.expect_any({"only", "write"});
    } else {
      cursor.accept("not");
      cursor.expect("deferrable");
    }
  }
  return control;
}

// A string, or XA's strings and number.
Control parse_id(Cursor& cursor, Control::Verb verb) {
  const std::size_t begin = cursor.position();
  std::size_t end = begin;
  do {
    Cursor::require(cursor.is_string() || cursor.kind() == TokenKind::number);
    end = cursor.position() + 1;
    cursor.advance();
  } while (cursor.accept(","));
  return {.verb = verb, .id = cursor.tokens().text(begin, end)};
}

Control parse_end(Cursor& cursor, bool commits) {
  if (cursor.accept("prepared"))
    return parse_id(cursor, commits ? Control::Verb::commit_prepared : Control::Verb::rollback_prepared);
  cursor.accept_any({"work", "transaction"});
  if (!commits && cursor.accept("to")) {
    if (cursor.is_name(1)) cursor.expect("savepoint");
    cursor.take_label();
    return {Control::Verb::rollback_to};
  }
  Control control{.verb = commits ? Control::Verb::commit : Control::Verb::rollback};
  control.chains = cursor.accept_all({"and", "chain"});
  cursor.accept_all({"and", "no", "chain"});
  if (!cursor.accept("release")) cursor.accept_all({"no", "release"});
  return control;
}

Control parse_xa(Cursor& cursor) {
  using enum Control::Verb;
  const std::string_view word = cursor.word();
  cursor.expect_any({"start", "begin", "end", "prepare", "commit", "rollback"});
  Control control = parse_id(cursor, xa_start);
  if (word == "end") control.verb = xa_end;
  if (word == "prepare") control.verb = prepare;
  if (word == "rollback") control.verb = rollback_prepared;
  if (word == "commit") control.verb = cursor.accept_all({"one", "phase"}) ? commit : commit_prepared;
  cursor.skip_any({"join", "resume", "suspend", "for", "migrate"});
  return control;
}

std::optional<Control> parse_set_transaction(Cursor& cursor) {
  using enum Control::Verb;
  if (cursor.accept_all({"set", "session", "characteristics", "as", "transaction"}))
    return parse_modes(cursor, set_session);
  const bool has_scope = cursor.is_any({"session", "local", "global", "persist"}, 1);
  const std::size_t at = has_scope ? 2 : 1;
  if (!cursor.is("transaction", at) || !cursor.is_name(at + 1) || cursor.is("to", at + 1)) return std::nullopt;
  Control::Verb verb = has_scope && cursor.mysql() ? set_session : set;
  if (cursor.is_any({"global", "persist"}, 1)) verb = set_global;
  for (std::size_t count = 0; count <= at; ++count) cursor.advance();
  return parse_modes(cursor, verb);
}

}  // namespace

std::optional<TransactionControl> parse_transaction_control(Cursor& cursor) {
  using enum Control::Verb;
  if (cursor.is("set")) return parse_set_transaction(cursor);
  if (cursor.accept("begin")) {
    cursor.accept_any({"work", "transaction"});
    return parse_modes(cursor, begin);
  }
  if (cursor.accept_all({"start", "transaction"})) return parse_modes(cursor, begin);
  if (cursor.accept("commit") || (!cursor.mysql() && cursor.accept("end"))) return parse_end(cursor, true);
  if (cursor.accept("rollback") || (!cursor.mysql() && cursor.accept("abort"))) return parse_end(cursor, false);
  if (cursor.is_any({"savepoint", "release"})) {
    const Control::Verb verb = cursor.is("release") ? release : savepoint;
    cursor.advance();
    if (cursor.is_name(1)) cursor.expect("savepoint");
    cursor.take_label();
    return Control{verb};
  }
  if (cursor.is_string(2) && cursor.accept_all({"prepare", "transaction"})) return parse_id(cursor, prepare);
  if (cursor.mysql() && !cursor.is("recover", 1) && cursor.accept("xa")) return parse_xa(cursor);
  return std::nullopt;
}

}  // namespace cistern::sql
