// The statements that are not queries, writes, settings, definitions or transaction control.
#include <array>

#include "sql/grammar.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

using Verb = Command::Verb;

void parse_call_command(Cursor& cursor, Command& command) {
  command.names.push_back(cursor.take_name());
  if (cursor.is("(")) command.expressions = parse_call(cursor, {}).operands;
}

void parse_do(Cursor& cursor, Command& command) {
  if (cursor.mysql()) {
    command.verb = Verb::evaluate;
    for (Output& output : parse_outputs(cursor)) command.expressions.push_back(std::move(output.value));
    return;
  }
  while (!cursor.ends_statement()) {
    if (!cursor.accept("language")) {
      command.text = cursor.take_string();
    } else {
      command.names.push_back({.name = cursor.is_string() ? std::string(cursor.advance()) : cursor.take_label()});
    }
  }
}

void parse_prepare(Cursor& cursor, Command& command) {
  command.names.push_back({.name = cursor.take_label()});
  if (cursor.mysql()) {
    cursor.expect("from");
    return command.expressions.push_back(parse_expression(cursor));
  }
  Cursor types = cursor.take_until({"as"});
  parse_remainder(types, command.remainder);
  cursor.expect("as");
  command.text = cursor.take_until({}).rest();
}

void parse_execute(Cursor& cursor, Command& command) {
  if (cursor.mysql() && cursor.is("immediate") && cursor.kind(1) != TokenKind::end &&
      !cursor.is_any({"using", ";"}, 1)) {
    cursor.advance();
    command.verb = Verb::execute_text;
    command.expressions.push_back(parse_expression(cursor));
  } else {
    command.names.push_back({.name = cursor.take_label()});
  }
  if (cursor.is("(")) command.expressions = parse_call(cursor, {}).operands;
  if (!cursor.accept("using")) return;
  do command.outputs.push_back(cursor.accept("ignore") ? Expression() : parse_expression(cursor));
  while (cursor.accept(","));
}

void parse_deallocate(Cursor& cursor, Command& command) {
  if (cursor.is_name(1)) cursor.expect("prepare");
  if (!cursor.accept("all")) command.names.push_back({.name = cursor.take_label()});
}

void parse_declare(Cursor& cursor, Command& command) {
  cursor.take_label();
  Cursor options = cursor.take_until({"for"});
  parse_remainder(options, command.remainder);
  cursor.expect("for");
  command.statement = boxed(parse_query(cursor));
}

void parse_copy(Cursor& cursor, Command& command) {
  cursor.accept("binary");
  if (cursor.is("(")) {
    command.statement = boxed(std::move(*parse_subquery(cursor)));
  } else {
    command.names.push_back(cursor.take_name());
    if (cursor.is("(")) cursor.take_identifiers();
  }
  if (cursor.is("to")) command.verb = Verb::copy_out;
  cursor.expect_any({"from", "to"});
  Cursor options = cursor.take_until({"where"});
  parse_remainder(options, command.remainder);
  if (cursor.accept("where")) command.expressions.push_back(parse_expression(cursor));
}

void parse_load(Cursor& cursor, Command& command) {
  if (!cursor.mysql() || !cursor.accept_any({"data", "xml"})) {
    command.verb = cursor.mysql() ? Verb::maintain : Verb::load_library;
    return parse_remainder(cursor, command.remainder);
  }
  Cursor options = cursor.take_until({"into"});
  parse_remainder(options, command.remainder);
  Cursor::require(cursor.accept_all({"into", "table"}));
  command.names.push_back(parse_table(cursor).name);
  while (!cursor.ends_statement() && !cursor.is_any({"(", "set"})) {
    if (!cursor.accept_all({"character", "set"}) && !cursor.accept_all({"char", "set"})) cursor.advance();
  }
  if (cursor.is("(")) command.outputs = parse_call(cursor, {}).operands;
  if (!cursor.accept("set")) return;
  Write write;
  parse_assignments(cursor, write);
  for (ColumnAssignment& each : write.assignments) {
    if (each.value) command.expressions.push_back(std::move(*each.value));
  }
}

void parse_truncate(Cursor& cursor, Command& command) {
  cursor.accept("table");
  do command.names.push_back(parse_table(cursor).name);
  while (cursor.accept(","));
  parse_remainder(cursor, command.remainder);
}

void parse_refresh(Cursor& cursor, Command& command) {
  Cursor::require(cursor.accept_all({"materialized", "view"}));
  cursor.accept("concurrently");
  command.names.push_back(cursor.take_name());
  cursor.skip_any({"with", "no", "data"});
}

bool starts_explained(const Cursor& cursor) { return starts_query(cursor) || starts_write(cursor) || cursor.is("("); }

void parse_explain(Cursor& cursor, Command& command) {
  if (!cursor.mysql() && cursor.is("(") && !opens_query(cursor)) {
    for (Cursor options = cursor.take_brackets(); !options.at_end(); options.advance()) {
      if (one_of(options.tokens().name(options.position()), {"analyze", "analyse"}))
        command.verb = Verb::explain_analyze;
    }
  }
  for (;;) {
    if (cursor.accept_any({"analyze", "analyse"})) {
      command.verb = Verb::explain_analyze;
    } else if (cursor.accept_all({"format", "="}) || cursor.accept_all({"for", "schema"}) ||
               cursor.accept_all({"for", "database"})) {
      cursor.advance();
    } else if (cursor.accept("into")) {
      command.outputs.push_back(parse_primary(cursor));
    } else if (!cursor.accept_any({"verbose", "extended", "partitions"})) {
      break;
    }
  }
  if (cursor.mysql() && !starts_explained(cursor)) {
    command.verb = Verb::show;
    return parse_remainder(cursor, command.remainder);
  }
  command.statement = std::make_unique<Statement>(parse_statement(cursor));
}

// MariaDB's runs a statement, as EXPLAIN ANALYZE does.
void parse_analyze(Cursor& cursor, Command& command) {
  if (!cursor.mysql() || cursor.is_any({"table", "tables", "local", "no_write_to_binlog"}))
    return parse_remainder(cursor, command.remainder);
  command.verb = Verb::explain_analyze;
  parse_explain(cursor, command);
}

// For those that may end in a condition.
void parse_filtered(Cursor& cursor, Command& command) {
  Cursor head = cursor.take_until({"where"});
  parse_remainder(head, command.remainder);
  if (!cursor.accept("where")) return;
  command.expressions.push_back(parse_expression(cursor));
  parse_remainder(cursor, command.remainder);
}

void parse_get_diagnostics(Cursor& cursor, Command& command) {
  cursor.accept_any({"current", "stacked"});
  cursor.expect("diagnostics");
  if (cursor.accept("condition")) command.expressions.push_back(parse_primary(cursor));
  do {
    Cursor target = cursor.take_until({"=", ":="});
    command.outputs.push_back(parse_primary(target));
    target.expect_end();
    cursor.advance();
    command.remainder.words.push_back(cursor.word());
    cursor.advance();
  } while (cursor.accept(","));
}

void parse_signal(Cursor& cursor, Command& command) {
  cursor.take_until({"set"});
  if (!cursor.accept("set")) return;
  parse_expressions(cursor, command.expressions);
}

void parse_use(Cursor& cursor, Command& command) { command.names.push_back({.name = cursor.take_label()}); }

void parse_kill(Cursor& cursor, Command& command) {
  while (cursor.is_any({"hard", "soft", "connection", "query", "id", "user"}) && cursor.kind(1) != TokenKind::end) {
    command.remainder.words.push_back(cursor.word());
    cursor.advance();
  }
  command.expressions.push_back(parse_expression(cursor));
  if (cursor.kind() == TokenKind::variable) cursor.advance();
}

void parse_rest(Cursor& cursor, Command& command) { parse_remainder(cursor, command.remainder); }

enum class Dialects : std::uint8_t { both, postgres, mysql };

struct Form {
  std::string_view word;
  Dialects dialects;
  Verb verb;
  void (*parse)(Cursor&, Command&);
};

constexpr auto forms = std::to_array<Form>({
    {"analyse", Dialects::postgres, Verb::maintain, parse_rest},
    {"analyze", Dialects::both, Verb::maintain, parse_analyze},
    {"backup", Dialects::mysql, Verb::lock, parse_rest},
    {"cache", Dialects::mysql, Verb::maintain, parse_rest},
    {"call", Dialects::both, Verb::call, parse_call_command},
    {"check", Dialects::mysql, Verb::maintain, parse_rest},
    {"checkpoint", Dialects::postgres, Verb::notify, parse_rest},
    {"checksum", Dialects::mysql, Verb::maintain, parse_rest},
    {"close", Dialects::postgres, Verb::close_cursor, parse_rest},
    {"cluster", Dialects::postgres, Verb::maintain, parse_rest},
    {"copy", Dialects::postgres, Verb::copy_in, parse_copy},
    {"deallocate", Dialects::both, Verb::deallocate, parse_deallocate},
    {"declare", Dialects::postgres, Verb::declare_cursor, parse_declare},
    {"desc", Dialects::mysql, Verb::explain, parse_explain},
    {"describe", Dialects::mysql, Verb::explain, parse_explain},
    {"discard", Dialects::postgres, Verb::discard, parse_rest},
    {"do", Dialects::both, Verb::anonymous_block, parse_do},
    {"execute", Dialects::both, Verb::execute, parse_execute},
    {"explain", Dialects::both, Verb::explain, parse_explain},
    {"fetch", Dialects::postgres, Verb::use_cursor, parse_rest},
    {"flush", Dialects::mysql, Verb::flush, parse_rest},
    {"get", Dialects::both, Verb::get_diagnostics, parse_get_diagnostics},
    {"handler", Dialects::mysql, Verb::handler, parse_filtered},
    {"help", Dialects::mysql, Verb::show, parse_rest},
    {"kill", Dialects::mysql, Verb::kill, parse_kill},
    {"listen", Dialects::postgres, Verb::listen, parse_rest},
    {"load", Dialects::both, Verb::copy_in, parse_load},
    {"lock", Dialects::both, Verb::lock, parse_rest},
    {"move", Dialects::postgres, Verb::use_cursor, parse_rest},
    {"notify", Dialects::postgres, Verb::notify, parse_rest},
    {"optimize", Dialects::mysql, Verb::maintain, parse_rest},
    {"prepare", Dialects::both, Verb::prepare, parse_prepare},
    {"purge", Dialects::mysql, Verb::maintain, parse_rest},
    {"refresh", Dialects::postgres, Verb::refresh, parse_refresh},
    {"reindex", Dialects::postgres, Verb::maintain, parse_rest},
    {"repair", Dialects::mysql, Verb::maintain, parse_rest},
    {"reset", Dialects::mysql, Verb::maintain, parse_rest},
    {"resignal", Dialects::mysql, Verb::evaluate, parse_signal},
    {"show", Dialects::both, Verb::show, parse_filtered},
    {"signal", Dialects::mysql, Verb::evaluate, parse_signal},
    {"truncate", Dialects::both, Verb::truncate, parse_truncate},
    {"unlisten", Dialects::postgres, Verb::unlisten, parse_rest},
    {"unlock", Dialects::mysql, Verb::unlock, parse_rest},
    {"use", Dialects::mysql, Verb::use, parse_use},
    {"vacuum", Dialects::postgres, Verb::maintain, parse_rest},
    {"xa", Dialects::mysql, Verb::show, parse_rest},
});

}  // namespace

std::optional<Command> parse_command(Cursor& cursor) {
  const bool drops_statement = cursor.mysql() && cursor.is("drop") && cursor.is("prepare", 1);
  const auto* const form = std::ranges::find(forms, drops_statement ? "deallocate" : cursor.word(), &Form::word);
  if (form == forms.end() || form->dialects == (cursor.mysql() ? Dialects::postgres : Dialects::mysql))
    return std::nullopt;
  cursor.advance();
  Command command{.verb = form->verb};
  form->parse(cursor, command);
  return command;
}

}  // namespace cistern::sql
