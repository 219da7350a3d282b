#include "sql/parser.hpp"

#include "sql/grammar.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

Statement parse_whole_body(Cursor& cursor, Body form) {
  switch (form) {
    case Body::plpgsql: return parse_plpgsql(cursor);
    case Body::stored_program: return parse_program_statement(cursor);
    case Body::expressions: return {parse_bare_select(cursor)};
    case Body::sql: break;
  }
  const bool is_standard = cursor.is("return") || cursor.is("atomic", 1);
  return {Block{.statements = is_standard ? parse_standard_body(cursor) : parse_statements(cursor)}};
}

// Whether a bracket after this name belongs to PostgreSQL's own syntax. None of these words can name a function.
bool opens_clause(const Cursor& cursor) {
  static const WordSet keywords(
      "all and any as bit char character check coalesce decimal default float from in interval not numeric or time "
      "timestamp to unique using values varchar where with");
  const Tokens& tokens = cursor.tokens();
  const std::size_t before = cursor.position() - 1;
  return !cursor.mysql() &&
         (tokens.is(before, "references") ||
          (cursor.is("(", 1) &&
           (keywords.contains(cursor.word()) || (cursor.is("key") && tokens.is_any(before, {"primary", "foreign"})) ||
            (cursor.is("varying") && tokens.is_any(before, {"character", "bit"})))));
}

}  // namespace

Statement parse_statement(Cursor& cursor) {
  const Cursor::Nesting nesting(cursor);
  if (starts_query(cursor) || starts_write(cursor) || cursor.is("(")) return {parse_query(cursor)};
  if (starts_compound_statement(cursor)) return parse_program_statement(cursor);
  if (auto control = parse_transaction_control(cursor)) return {*control};
  if (auto setting = parse_setting(cursor)) return std::move(*setting);
  if (auto command = parse_command(cursor)) return {std::move(*command)};
  if (auto definition = parse_definition(cursor)) return {std::move(*definition)};
  throw Unparsed{};
}

std::vector<Statement> parse_statements(Cursor& cursor) {
  std::vector<Statement> statements;
  for (cursor.skip_any({";"}); !cursor.at_end(); cursor.skip_any({";"})) {
    statements.push_back(parse_statement(cursor));
    Cursor::require(cursor.ends_statement());
  }
  return statements;
}

std::vector<Statement> parse_standard_body(Cursor& cursor) {
  std::vector<Statement> statements;
  const auto parse_one = [&] {
    statements.push_back(cursor.accept("return") ? make_select(parse_expression(cursor)) : parse_statement(cursor));
  };
  if (!cursor.accept_all({"begin", "atomic"})) {
    parse_one();
    return statements;
  }
  for (cursor.skip_any({";"}); !cursor.accept("end"); cursor.skip_any({";"})) {
    parse_one();
    cursor.expect(";");
  }
  return statements;
}

void parse_remainder(Cursor& cursor, Remainder& out) {
  for (std::size_t depth = 0; !cursor.at_end() && (depth > 0 || !cursor.is(";"));) {
    if (depth == 0 && cursor.kind() == TokenKind::word) out.words.push_back(cursor.word());
    if (cursor.mysql() && cursor.accept_all({"next", "value", "for"})) {
      out.calls.push_back({.name = "nextval"});
    } else if (cursor.is_name()) {
      const bool may_be_call = !opens_clause(cursor);
      Name name = cursor.take_name();
      (may_be_call && cursor.is("(") ? out.calls : out.names).push_back(std::move(name));
    } else if (cursor.accept("(")) {
      ++depth;
    } else if (cursor.accept(")")) {
      Cursor::require(depth-- > 0);
    } else {
      if (cursor.kind() == TokenKind::symbol && !cursor.is(","))
        out.names.push_back({.name = std::string(cursor.word())});
      cursor.advance();
    }
  }
}

bool parse_script(const Tokens& tokens, const std::function<void(Statement&, bool)>& take) {
  if (!tokens.readable()) return false;
  Cursor cursor(tokens);
  cursor.skip_any({";"});
  for (bool is_first = true; !cursor.at_end(); is_first = false) {
    Statement statement;
    try {
      statement = parse_statement(cursor);
      Cursor::require(cursor.ends_statement());
    } catch (const Unparsed&) {
      return false;
    }
    cursor.skip_any({";"});
    take(statement, is_first && cursor.at_end());
  }
  return true;
}

std::optional<Statement> parse_body(const Tokens& tokens, Body form) {
  if (!tokens.readable()) return std::nullopt;
  try {
    Cursor cursor(tokens);
    Statement body = parse_whole_body(cursor, form);
    cursor.skip_any({";"});
    cursor.expect_end();
    return body;
  } catch (const Unparsed&) {
    return std::nullopt;
  }
}

}  // namespace cistern::sql
