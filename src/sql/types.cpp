#include <array>

#include "sql/grammar.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

// PostgreSQL's standard spellings, and their names in the catalog.
constexpr auto spellings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"bigint", "int8"},
    {"bit", "bit"},
    {"boolean", "bool"},
    {"char", "bpchar"},
    {"character", "bpchar"},
    {"dec", "numeric"},
    {"decimal", "numeric"},
    {"float", "float8"},
    {"int", "int4"},
    {"integer", "int4"},
    {"interval", "interval"},
    {"nchar", "bpchar"},
    {"real", "float4"},
    {"smallint", "int2"},
    {"time", "time"},
    {"timestamp", "timestamp"},
});

void accept_modifiers(Cursor& cursor, Type& type) {
  if (!cursor.is("(")) return;
  cursor.skip();
  type.form = Type::Form::modified;
}

void skip_interval_fields(Cursor& cursor) {
  if (!cursor.accept_any({"year", "month", "day", "hour", "minute", "second"})) return;
  if (cursor.is("to") && cursor.is_any({"month", "hour", "minute", "second"}, 1)) {
    cursor.advance();
    cursor.advance();
  }
  if (cursor.is("(")) cursor.skip();
}

std::optional<Type> parse_standard_type(Cursor& cursor) {
  if (cursor.accept_all({"double", "precision"})) return Type{{.name = "float8"}};
  if (cursor.is("national") && cursor.is_any({"char", "character"}, 1)) cursor.advance();
  const auto* const found = std::ranges::find(spellings, cursor.word(), [](const auto& pair) { return pair.first; });
  if (found == spellings.end() || cursor.is(".", 1)) return std::nullopt;
  cursor.advance();
  Type type{{.name = std::string(found->second)}};
  std::string& name = type.name.name;
  if ((name == "bpchar" || name == "bit") && cursor.accept("varying")) name = name == "bit" ? "varbit" : "varchar";
  accept_modifiers(cursor, type);
  if (name.starts_with("time") && cursor.accept_all({"with", "time", "zone"})) name += "tz";
  cursor.accept_all({"without", "time", "zone"});
  if (name == "interval") skip_interval_fields(cursor);
  return type;
}

Type parse_mysql_type(Cursor& cursor) {
  if (cursor.is("of", 1) || cursor.is("of", 2)) {
    const Type::Form form = cursor.accept("row") ? Type::Form::of_row : Type::Form::of_column;
    Cursor::require(cursor.accept_all({"type", "of"}));
    return {cursor.take_name(), form};
  }
  cursor.accept("national");
  Type type{{.name = folded(cursor.take_name().name)}};
  if (type.name.name == "interval") cursor.advance();
  for (;;) {
    accept_modifiers(cursor, type);
    if (cursor.accept_all({"character", "set"}) || cursor.accept_all({"char", "set"}) ||
        cursor.accept_any({"charset", "collate"})) {
      cursor.advance();
    } else if (!cursor.accept_any({"array", "ascii", "binary", "byte", "char", "character", "int", "integer",
                                   "precision", "signed", "unicode", "unsigned", "varbinary", "varchar", "varying",
                                   "zerofill"})) {
      return type;
    }
  }
}

}  // namespace

Type parse_type(Cursor& cursor) {
  if (cursor.mysql()) return parse_mysql_type(cursor);
  cursor.accept("setof");
  std::optional<Type> type = parse_standard_type(cursor);
  if (!type) {
    type.emplace(Type{cursor.take_name()});
    accept_modifiers(cursor, *type);
  }
  type->is_array = cursor.accept("array") || cursor.is("[");
  while (cursor.is("[")) cursor.skip();
  return std::move(*type);
}

std::optional<Expression> parse_typed_literal(Cursor& cursor) {
  Cursor ahead = cursor;
  std::optional<Type> type = parse_standard_type(ahead);
  if (!type || !ahead.is_string()) return std::nullopt;
  cursor = ahead;
  Expression literal{.kind = Expression::Kind::string, .ordinal = cursor.tokens().ordinal(cursor.position())};
  literal.text = cursor.advance();
  if (type->name.name == "interval") skip_interval_fields(cursor);
  return make_cast(std::move(literal), std::move(*type));
}

}  // namespace cistern::sql
