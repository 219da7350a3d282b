#include "sql/statements.hpp"

#include <utility>

#include "sql/words.hpp"

namespace cistern::sql {
namespace {

bool defines_routine(const Tokens& tokens, Range piece) {
  if (!tokens.is_any(piece.begin, {"create", "alter"})) return false;
  const std::size_t object =
      tokens.find(piece, {"function", "procedure", "trigger", "event", "table", "view", "index"});
  return object < piece.end && !tokens.is_any(object, {"table", "view", "index"});
}

// The first semicolon outside all blocks. BEGIN and END can also name columns, so this gives up if they do not pair.
std::optional<std::size_t> end_of_routine(const Tokens& tokens, Range range) {
  std::ptrdiff_t depth = 0;
  for (std::size_t at = range.begin; at < range.end; at = tokens.after(at)) {
    if (tokens.is(at, ";") && depth <= 0) return at;
    const bool block = tokens.mysql() ? tokens.is_name(at + 1) && !tokens.is_any(at + 1, {"from", "as", "and", "or"})
                                      : tokens.is(at + 1, "atomic");
    if ((tokens.is(at, "begin") && block) || (tokens.is(at, "case") && !tokens.is(at - 1, "end"))) ++depth;
    const bool ends_flow = tokens.is_any(at + 1, {"if", "loop", "while", "repeat", "for"}) && tokens.is(at - 1, ";");
    if (tokens.is(at, "end") && !ends_flow) --depth;
  }
  return depth <= 0 ? std::optional(range.end) : std::nullopt;
}

// Whether a SET before it could make the server split this text into other tokens.
bool depends_on_syntax(const Tokens& tokens, Range range) {
  const std::string_view text = tokens.text(range);
  return tokens.mysql() && (text.find_first_of("\\\"") != std::string_view::npos || !is_ascii(text));
}

bool starts_command(const Tokens& tokens, std::size_t at) {
  static const WordSet common("alter analyze call commit create drop grant lock prepare revoke rollback set truncate");
  static const WordSet postgres(
      "close copy deallocate discard do explain fetch import listen load move notify open reassign refresh reset show "
      "unlisten");
  static const WordSet mysql("backup flush kill rename show start xa");
  const std::string_view word = tokens.word(at);
  if (!common.contains(word) && !(tokens.mysql() ? mysql : postgres).contains(word)) return false;
  // Otherwise it is a variable.
  return !tokens.is_any(at + 1, {":=", "=", ".", "[", ":"}) && (!tokens.is(at + 1, "(") || word != "truncate");
}

std::vector<std::string> with_declared_names(const Tokens& tokens, std::span<const std::string> parameters) {
  std::vector<std::string> names(parameters.begin(), parameters.end());
  bool listed = false;
  for (std::size_t at = 0; at < tokens.all().end && tokens.mysql(); ++at) {
    listed = tokens.is(at - 1, "declare") || (listed && (tokens.is(at, ",") || tokens.is(at - 1, ",")));
    if (listed && tokens.is_name(at)) names.push_back(tokens.folded_name(at));
  }
  make_set(names);
  return names;
}

}  // namespace

std::vector<Range> split_statements(const Tokens& tokens) {
  std::vector<Range> statements;
  bool blocks_pair = true;
  for (Range rest = tokens.all(); !rest.empty();) {
    Range piece{rest.begin, tokens.find(rest, {";"})};
    if (blocks_pair && defines_routine(tokens, piece)) {
      const std::optional<std::size_t> end = end_of_routine(tokens, rest);
      blocks_pair = end.has_value();
      piece.end = end.value_or(piece.end);
    }
    if (!piece.empty()) statements.push_back(piece);
    rest.begin = piece.end + 1;
  }
  return statements;
}

bool is_query(const Tokens& tokens, std::size_t at) {
  return tokens.is_any(at, {"select", "values", "table", "with", "("});
}

void not_understood(std::string_view text, Findings& findings) {
  StateChange change = StateChange::settings;
  if (findings.engine == Engine::mysql) {
    const std::string lower = folded(text);
    for (const std::string_view word : {"temporary", "execute", "call", "prepare"}) {
      if (lower.find(word) != std::string::npos) change = StateChange::unknowable;
    }
    findings.plan.bound_to_literals = true;
    findings.plan.effects.reads_found_rows = findings.plan.effects.reads_diagnostics = true;
  }
  findings.do_anything(Reason::not_understood, change);
  findings.pin_connection(PinReason::unknown_code);
  Effects& effects = findings.plan.effects;
  effects.may_begin = effects.may_commit = effects.may_roll_back = true;
  effects.sets_transaction = effects.hides_isolation = true;
}

void Interpreter::run(const Tokens& tokens, Scope scope, bool certain) {
  const std::vector<Range> statements = split_statements(tokens);
  if (scope.origin == Origin::client && statements.size() != 1) {
    findings_.bypass(statements.empty() ? Reason::not_a_read : Reason::several_statements);
  }
  bool checked_syntax = false;
  for (const Range range : statements) {
    const bool state_changed = findings_.plan.effects.state != StateChange::none;
    if (range.begin != statements.front().begin) {
      // Ending a transaction can undo a SET.
      const Effects& effects = findings_.plan.effects;
      if (state_changed || (!tokens.mysql() && (effects.may_commit || effects.may_roll_back))) scope.path.reset();
      if (findings_.plan.change) reach_.distrust_catalog();
      if (state_changed && tokens.mysql() && !std::exchange(checked_syntax, true)) {
        findings_.plan.bound_to_literals = true;
        const Range rest = tokens.all().from(range.begin);
        if (depends_on_syntax(tokens, rest)) not_understood(tokens.text(rest), findings_);
      }
    }
    statement({tokens, range, scope, certain && statements.size() == 1});
    if (scope.origin == Origin::client) follow_bodies();
  }
}

void Interpreter::statement(const Statement& statement) {
  const bool routine = statement.scope.origin == Origin::routine;
  const bool reads = is_query(statement.tokens, statement.range.begin);
  if (!reads) findings_.bypass(routine ? Reason::side_effect : Reason::not_a_read);
  if (reads || one_of(statement.word(0), {"insert", "replace", "update", "delete", "merge"})) return query(statement);
  if (statement.tokens.mysql() && statement.word(0) == "set" && statement.word(1) == "statement") {
    findings_.spans_rows = true;
    return inner_statement(statement, statement.range.from(statement.tokens.find(statement.range, {"for"}) + 1));
  }
  const bool known = analyse_transaction(statement, findings_) || analyse_setting(statement, reach_) ||
                     analyse_definition(statement, reach_) || moves_rows(statement) || runs_code(statement) ||
                     inspects(statement) || maintains(statement);
  if (!known) not_understood(statement.tokens.text(statement.range), findings_);
}

void Interpreter::query(const Statement& statement) {
  const Tokens& tokens = statement.tokens;
  const Usage usage = reach_.query(tokens, statement.range, statement.scope);
  findings_.plan.effects.uses_tables |= !tokens.mysql();
  if (!usage.targets.empty()) findings_.bypass(Reason::not_a_read);
  if (!usage.into) return;
  findings_.bypass(Reason::side_effect);
  if (!tokens.mysql()) create_table_into(statement, *usage.into, reach_);
}

void Interpreter::inner_statement(const Statement& outer, Range range) {
  Scope scope = outer.scope;
  if (++scope.depth > deepest_statement || range.empty()) {
    return not_understood(outer.tokens.text(outer.range), findings_);
  }
  statement({outer.tokens, range, scope, false});
}

void Interpreter::nested_text(std::string_view text, const Syntax& syntax, const Scope& scope) {
  const Tokens tokens(text, syntax);
  if (!tokens.readable() || tokens.doubtful_gates() > 0 || scope.depth > deepest_statement) {
    findings_.bypass(Reason::opaque_routine);
    const Reason reason = findings_.plan.bypass;
    not_understood(text, findings_);
    findings_.plan.bypass = reason;
  } else if (scope.origin == Origin::dynamic) {
    run(tokens, scope, false);
  } else if (scope.origin == Origin::routine) {
    const std::vector<std::string> locals = with_declared_names(tokens, scope.locals);
    body(tokens, {scope.path, scope.origin, scope.depth, locals});
  } else {
    reach_.query(tokens, tokens.all(), scope);
  }
}

void Interpreter::follow_bodies() {
  while (const std::optional<Body> next = reach_.next_body()) nested_text(next->text, next->syntax, next->scope);
}

// Queries, writes and expressions are all read alike, whatever control flow surrounds them. Only the other commands
// have to be picked out.
void Interpreter::body(const Tokens& tokens, const Scope& scope) {
  const Range all = tokens.all();
  bool procedural = tokens.mysql();
  bool inside_sql = false;
  bool in_handler = false;
  std::size_t unread = 0;
  std::size_t command_end = 0;
  const auto read_up_to = [&](std::size_t end) {
    const Usage usage = reach_.query(tokens, {unread, end}, scope);
    if (usage.into && !procedural) reach_.run_unknown_code();
  };
  for (std::size_t at = 0; at < all.end; ++at) {
    procedural |= tokens.is(at, "begin");
    if (tokens.is(at, "execute") && !tokens.is_any(at + 1, {":=", "=", ",", ";", ")"})) reach_.run_unknown_code();
    if (tokens.mysql() && tokens.is_any(at, {"outfile", "dumpfile"})) findings_.bypass(Reason::side_effect);
    if (tokens.mysql() && tokens.is(at, "diagnostics")) findings_.plan.effects.reads_diagnostics = true;
    if (tokens.is(at, "pg_context")) findings_.bypass(Reason::connection_value);
    if (tokens.is_any(at, {";", "loop"})) inside_sql = in_handler = false;
    const bool head = at == 0 || in_handler ||
                      tokens.is_any(at - 1, {";", "begin", "then", "else", "loop", "do", "repeat", "atomic"});
    if (head && !inside_sql && at >= command_end && starts_command(tokens, at)) {
      command_end = tokens.find(all.from(at), {";"});
      if (const std::size_t next = body_statement({tokens, {at, command_end}, scope}); next != at) {
        read_up_to(at);
        unread = next;
      }
    }
    in_handler |= tokens.is(at, "handler") && tokens.is(at + 1, "for");
    inside_sql |= head && tokens.is_any(at, {"select", "insert", "update", "delete", "return", "perform", "with"});
  }
  read_up_to(all.end);
}

// Returns where the text can again be read as a query.
std::size_t Interpreter::body_statement(const Statement& command) {
  if (one_of(command.word(0), {"open", "fetch", "move", "close"})) {
    findings_.bypass(Reason::side_effect);  // A cursor outlives the call.
    return command.range.begin;
  }
  if (command.tokens.mysql() && command.word(0) == "set" && command.word(1) != "statement") {
    analyse_setting(command, reach_);
    return command.range.begin;
  }
  statement(command);
  if (findings_.plan.change) reach_.distrust_catalog();
  return one_of(command.word(0), {"create", "alter", "drop", "grant", "revoke"}) ? command.range.end
                                                                                 : command.range.begin;
}

}  // namespace cistern::sql
