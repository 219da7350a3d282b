#include "sql/triggers.hpp"

#include "sql/words.hpp"

namespace cistern::sql {
namespace {

// `at` is NEW or OLD, with a column after it.
bool is_assigned(const Tokens& tokens, std::size_t at) {
  if (tokens.is_any(at + 3, {":=", "[", "."})) return true;
  const bool compared = tokens.is_any(at - 1, {"if", "elsif", "elseif", "when", "where", "and", "or", "not", "("});
  return tokens.is(at + 3, "=") && !compared;
}

// Returns false if the body may change any column.
bool add_assigned(const Tokens& tokens, NameSet& columns) {
  if (!tokens.readable() || tokens.has_gates()) return false;
  bool receives = false;  // The rest of this statement may hold the targets of INTO, CALL or a loop.
  for (std::size_t at = 0; at < tokens.all().end; ++at) {
    if (tokens.is(at, ";")) receives = false;
    receives |=
        tokens.is_any(at, {"call", "for", "foreach", "get"}) || (tokens.is(at, "into") && !tokens.is(at - 1, "insert"));
    if (tokens.is(at, "return") && !(tokens.is_any(at + 1, {"new", "old", "null"}) && tokens.is(at + 2, ";"))) {
      return false;
    }
    if (!one_of(tokens.folded_name(at), {"new", "old"})) continue;
    if (tokens.is(at + 1, ".") && tokens.is_name(at + 2)) {
      if (!is_ascii(tokens.text(at + 2))) return false;
      if (receives || is_assigned(tokens, at)) columns.insert(tokens.folded_name(at + 2));
    } else {
      const bool only_read = tokens.is_any(at - 1, {"return", "from", "("}) || tokens.is_any(at + 1, {"is", "."});
      if (receives || !only_read) return false;
    }
  }
  return true;
}

bool add_assigned(const catalog::Trigger& trigger, const Names& names, NameSet& columns) {
  if (!trigger.function) return add_assigned(Tokens(trigger.body, mysql_trigger_syntax), columns);
  const Routines routines = names.routines({trigger.function->schema, trigger.function->name, {}}, std::nullopt);
  return !routines.empty() && std::ranges::all_of(routines, [&](const catalog::Routine* routine) {
    return routine->language == catalog::Language::sql && add_assigned(Tokens(routine->body, {}), columns);
  });
}

}  // namespace

bool overlap(catalog::Events left, catalog::Events right) {
  return (left.insert && right.insert) || (left.update && right.update) || (left.remove && right.remove) ||
         (left.truncate && right.truncate);
}

Columns overridden_columns(const catalog::Relation& relation, catalog::Events events, const Names& names) {
  NameSet columns;
  if (!events.insert && !events.update) return columns;
  for (const catalog::Column& column : relation.columns) {
    if (column.generated) columns.insert(folded(column.name));
  }
  for (const catalog::Trigger& trigger : relation.triggers) {
    if (trigger.before && overlap(trigger.events, events) && !add_assigned(trigger, names, columns)) {
      return std::nullopt;
    }
  }
  return columns;
}

}  // namespace cistern::sql
