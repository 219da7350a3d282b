#include <algorithm>

#include "protocol/hash.hpp"
#include "sql/literals.hpp"
#include "sql/reach.hpp"
#include "sql/times.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

using catalog::RelationKind;

// From `public."Money"[]` or `numeric(9,2) COLLATE x`, the name alone.
std::string bare_type(std::string_view type) {
  type = type.substr(0, type.find_first_of("([ "));
  type.remove_prefix(type.rfind('.') + 1);
  std::string name(type);
  std::erase(name, '"');
  return name;
}

// The operators that PostgreSQL runs for a keyword.
std::vector<std::string_view> operators_behind(std::string_view word) {
  if (one_of(word, {"in", "case", "nullif", "distinct", "using", "natural", "!="})) return {"=", "<>"};
  if (word == "between") return {"<=", ">=", "<", ">"};
  if (word == "like") return {"~~", "!~~"};
  if (word == "ilike") return {"~~*", "!~~*"};
  if (word == "similar") return {"~", "!~"};
  return {};
}

bool has_user_routines(const catalog::Schema& schema, const Names& names) {
  return std::ranges::any_of(schema.routines, [&](const auto& entry) {
    return std::ranges::any_of(entry.second, [&](const auto& routine) {
      return !routine->procedure && !names.is_system_schema(routine->name.schema);
    });
  });
}

}  // namespace

Usage Reach::query(const Tokens& tokens, Range range, const Scope& scope) {
  Usage usage = find_usage(tokens, range);
  Relations sources;
  for (const Source& source : usage.sources) {
    const Relations found = read_source(source.name, usage, scope);
    sources.insert(sources.end(), found.begin(), found.end());
  }
  for (const Target& target : usage.targets) {
    write(target, scope);
    const Relations found = names_.relations(target.name, scope.path);
    sources.insert(sources.end(), found.begin(), found.end());
  }
  make_set(sources);
  for (const Call& each : usage.calls) call(tokens, each, scope);
  read_others(tokens, usage, sources, scope);
  check_tokens(tokens, range, scope);
  if (mysql()) {
    note_variables(tokens, range, findings_);
    check_last_insert_test(tokens, usage, sources);
    if (may_date_a_time(tokens, range, sources)) findings_.bypass(Reason::volatile_value);
  } else {
    call_attributes(tokens, range, usage, scope);
  }
  if (usage.confused) findings_.bypass(Reason::not_understood);
  if (usage.confused && findings_.modifies) findings_.write_anywhere();
  if (usage.samples) findings_.bypass(Reason::volatile_value);
  findings_.spans_rows |= usage.samples;
  if (usage.locks_rows) {
    findings_.bypass(Reason::locking_read);
    findings_.plan.effects.private_view = true;
  }
  return usage;
}

bool Reach::may_be_temporary(const QualifiedName& name) const {
  if (!mysql() && !name.schema.empty()) return name.schema.starts_with("pg_temp");
  const std::string key = folded(name.name);
  return new_temporary_tables_.contains(key) ||
         std::ranges::find(context_.temporary_tables, key) != context_.temporary_tables.end();
}

void Reach::add_temporary_table(std::string_view name) {
  findings_.plan.effects.temporary_tables.push_back(*new_temporary_tables_.insert(folded(name)).first);
}

Relations Reach::resolve(const QualifiedName& name, const Scope& scope) {
  findings_.rest_on(name.name);
  findings_.plan.effects.uses_tables = true;
  Relations found = names_.relations(name, scope.path);
  findings_.plan.wants_state |= scope.origin == Origin::client && !context_.search_path && name.schema.empty();
  for (const catalog::Relation* relation : found) note_columns(*relation, scope);
  return found;
}

void Reach::note_columns(const catalog::Relation& relation, const Scope& scope) {
  if (scope.origin != Origin::client || !named_.insert(&relation).second) return;
  std::uint64_t hashed = protocol::hash(relation.name.name, protocol::hash(relation.name.schema));
  for (const catalog::Column& column : relation.columns) {
    hashed = protocol::hash(column.type, protocol::hash(column.name, hashed));
  }
  findings_.plan.columns_hash += hashed;
}

Relations Reach::read_source(const QualifiedName& name, const Usage& usage, const Scope& scope) {
  // A common table may be out of scope here, so a real namesake is read as well.
  const bool common = name.schema.empty() && usage.common_tables.contains(folded(name.name));
  Relations found = resolve(name, scope);
  for (const catalog::Relation* relation : found) read(*relation);
  const bool system_default = mysql() && scope.path && !scope.path->empty() && name.schema.empty();
  if (may_be_temporary(name)) {
    findings_.bypass(Reason::temporary_table);
  } else if (names_.is_system_schema(system_default ? scope.path->front() : name.schema)) {
    findings_.bypass(Reason::uncacheable_relation);
  } else if (found.empty() && !common) {
    findings_.bypass(Reason::unknown_relation);
    findings_.plan.has_unresolved_name = true;
  }
  // Earlier DDL may have put a routine behind the name, which writes or changes a setting.
  if (distrusted_ && !common) {
    findings_.write_anywhere();
    findings_.change_state(StateChange::settings);
  }
  return found;
}

// The net under the grammar: a name that is no column or alias, and is a relation's, counts as read.
void Reach::read_others(const Tokens& tokens, const Usage& usage, const Relations& sources, const Scope& scope) {
  std::set<std::pair<std::string, std::string>> done;
  for (const Range range : usage.others) {
    if (range.end == range.begin + 1 && !tokens.is_plain_name(range.begin)) continue;
    const QualifiedName name = tokens.qualified_name(range.begin);
    if (!done.emplace(name.schema, name.name).second) continue;
    for (const catalog::Relation* relation : names_.relations(name, scope.path)) {
      const auto has_column = [&](const catalog::Relation* source) {
        return names_.column(*source, name.name) != nullptr;
      };
      if (std::ranges::binary_search(sources, relation) || std::ranges::any_of(sources, has_column)) continue;
      findings_.rest_on(name.name);  // It may stand for its row type.
      const std::string key = folded(name.name);
      const bool defined_here = usage.aliases.contains(key) || usage.common_tables.contains(key);
      if (!defined_here && (relation->kind != RelationKind::system || key.starts_with("pg_"))) read(*relation);
    }
  }
}

void Reach::check_tokens(const Tokens& tokens, Range range, const Scope& scope) {
  const bool indirect = context_.schema != nullptr && !context_.schema->indirect_calls.empty();
  for (std::size_t at = range.begin; at < range.end; ++at) {
    if (tokens.kind(at) == TokenKind::variable) {
      findings_.bypass(Reason::connection_value);
    } else if (tokens.kind(at) == TokenKind::string) {
      const bool fixed = !mysql() && scope.origin != Origin::client;
      if (fixed && literal_reads_clock(tokens.text(at), tokens.syntax())) findings_.bypass(Reason::volatile_value);
    } else if (tokens.is_name(at)) {
      // A quoted or qualified name is never a keyword, but may be a system column, a type or a sequence's value.
      const Builtin builtin = classify_word(context_.syntax.engine, tokens.folded_name(at));
      if (builtin != Builtin::changing || tokens.kind(at) == TokenKind::word) apply(builtin);
      if (mysql()) note_sequence_syntax(tokens, at, findings_);
      findings_.spans_rows |= tokens.is(at, "against");
      if (indirect) call_indirectly(tokens.name(at));
    }
    if (!indirect) continue;
    call_indirectly(tokens.word(at));
    for (const std::string_view symbol : operators_behind(tokens.word(at))) call_indirectly(symbol);
  }
}

// Under sql_auto_is_null, `id IS NULL` finds the row that this connection inserted last.
void Reach::check_last_insert_test(const Tokens& tokens, const Usage& usage, const Relations& sources) {
  if (usage.outer_join) return;
  NameSet tested;
  for (const Range range : usage.others) {
    const std::size_t next = tokens.is(range.end, ")") ? range.end + 1 : range.end;
    const bool by_function = tokens.is(range.begin - 1, "(") && tokens.is(range.begin - 2, "isnull");
    if (by_function || (tokens.is(next, "is") && tokens.is(next + 1, "null")))
      tested.insert(tokens.name(range.end - 1));
  }
  for (const std::string& name : tested) {
    for (const catalog::Relation* source : sources) {
      const catalog::Column* column = names_.column(*source, name);
      if (column != nullptr && column->auto_increment) findings_.bypass(Reason::connection_value);
    }
  }
}

void Reach::read(const catalog::Relation& relation) {
  if (findings_.read[&relation]++ == 0) reads_.push_back(&relation);
}

void Reach::follow_read(const catalog::Relation& relation) {
  findings_.rest_on(relation.name.name);
  findings_.list_table(relation.name);
  if (relation.kind == RelationKind::view && !relation.view_body.empty()) {
    queue_expression(relation.view_body, relation.name);
  } else if (!is_cacheable(relation)) {
    findings_.bypass(Reason::uncacheable_relation);
  }
  // A hidden view may call any function.
  if (relation.kind == RelationKind::unreadable && has_user_routines(*context_.schema, names_)) {
    findings_.write_anywhere();
    findings_.pin_connection(PinReason::unknown_code);
  }
  for (const std::string& policy : relation.policies) queue_expression(policy, relation.name);
  for (const catalog::Name& name : relation.children) {
    const Relations children = names_.relations(name);
    if (children.empty()) findings_.bypass(Reason::uncacheable_relation);
    for (const catalog::Relation* child : children) read(*child);
  }
  if (mysql()) return check_virtual_columns(relation);
  for (const catalog::Column& column : relation.columns) {
    const std::string type = bare_type(column.type);
    apply(classify_word(Engine::postgres, type));
    call_indirectly(type);
    if (context_.schema->relations.contains(folded(type))) findings_.rest_on(type);
  }
}

// The catalog lists their expressions as policies, since every read runs them.
void Reach::check_virtual_columns(const catalog::Relation& relation) {
  for (const std::string& expression : relation.policies) {
    const Tokens tokens(expression, {.engine = Engine::mysql, .backslash_escapes = true});
    if (may_date_a_time(tokens, tokens.all(), {&relation})) findings_.bypass(Reason::volatile_value);
  }
}

void Reach::queue_expression(std::string_view text, const catalog::Name& owner) {
  if (text.empty() || !seen_.insert(text.data()).second) return;
  findings_.run_code_of(owner.name);
  Body body{text, {.engine = context_.syntax.engine, .backslash_escapes = mysql()}, {.origin = Origin::expression}};
  body.scope.path = std::span(&owner.schema, mysql() ? 1 : 0);
  bodies_.push_back(body);
}

std::optional<Body> Reach::next_body() {
  while (!reads_.empty() || !writes_.empty()) {
    if (!writes_.empty()) {
      follow_write(writes_.front());
      writes_.pop_front();
    } else {
      follow_read(*reads_.front());
      reads_.pop_front();
    }
  }
  if (bodies_.empty()) return std::nullopt;
  const Body body = bodies_.front();
  bodies_.pop_front();
  return body;
}

}  // namespace cistern::sql
