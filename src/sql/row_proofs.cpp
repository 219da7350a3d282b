#include "sql/row_proofs.hpp"

#include <algorithm>

#include "sql/key_values.hpp"
#include "sql/triggers.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

using catalog::Column;
using catalog::Relation;

// Bounds the work for a statement with a great many tables or conditions.
constexpr std::size_t most_candidates = 64;

bool can_pin(const Column& column) { return column.indexed && column.kind != catalog::ValueKind::other; }

bool is_plain_table(const Relation& relation) {
  return is_cacheable(relation) && relation.children.empty() && relation.rules.empty();
}

bool contains(const Columns& columns, const Column& column) {
  return !columns || columns->contains(folded(column.name));
}

class Prover {
 public:
  Prover(const Statement& statement, const Reach& reach, RowKeys& keys)
      : tokens_(statement.tokens),
        range_(statement.range),
        path_(statement.scope.path),
        names_(reach.names()),
        findings_(reach.findings()),
        usage_(find_usage(tokens_, range_)),
        conditions_(tokens_),
        keys_(keys) {}

  // Returns the relations that now have row keys.
  Relations run() {
    const std::string_view verb = tokens_.word(range_.begin);
    if (verb == "select") {
      select();
    } else if (one_of(verb, {"insert", "update", "delete"}) && usage_.targets.size() == 1) {
      write(usage_.targets.front());
    }
    return proved_;
  }

 private:
  void parse_where() {
    const std::size_t where = tokens_.find(range_, {"where"});
    if (where == range_.end) return;
    // On MySQL some of these may be names, and then what follows them is still the condition.
    const Range rest = range_.from(where + 1);
    std::size_t end =
        tokens_.find(rest, {"group", "having", "order", "limit", "for", "fetch", "offset", "window", "returning"});
    const TokenKind before = tokens_.kind(end - 1);
    const bool follows_value = before == TokenKind::number || before == TokenKind::string ||
                               before == TokenKind::parameter || tokens_.is(end - 1, ")");
    const bool doubtful = tokens_.mysql() && !follows_value && tokens_.is_any(end, {"offset", "window", "returning"});
    if (doubtful || tokens_.is(end - 1, "within")) end = range_.end;
    equalities_ = conditions_.equalities({where + 1, end});
    if (equalities_.size() > most_candidates) equalities_.resize(most_candidates);
    merges_columns_ = tokens_.has({range_.begin, where}, {"using", "natural"});
  }

  [[nodiscard]] const Column* column_of(const Equality& equality, const Source& source,
                                        const Relation& relation) const {
    const QualifiedName& table = equality.table;
    bool ours = !merges_columns_;
    if (!table.name.empty()) {
      ours = table.name == (source.alias.empty() ? source.name.name : source.alias) &&
             (table.schema.empty() || (source.alias.empty() && names_.same(table.schema, relation.name.schema)));
    }
    const Column* column = ours ? names_.column(relation, equality.column) : nullptr;
    return column != nullptr && can_pin(*column) && equality.values.size() <= most_row_values ? column : nullptr;
  }

  [[nodiscard]] KeyColumn key(const Relation& relation, const Column& column) const {
    return key_column(relation, column, tokens_.syntax().engine);
  }

  // An equality in WHERE drops every joined row in which the table has another value or none, in outer joins too.
  void select() {
    if (tokens_.has(range_, {"union", "intersect", "except", "minus"}) || usage_.sources.size() > most_candidates)
      return;
    parse_where();
    for (const Source& source : usage_.sources) {
      const Relations candidates = names_.relations(source.name, path_);
      for (const Relation* relation : candidates) {
        if (!source.outermost || !is_plain_table(*relation) || findings_.read.at(relation) != 1) continue;
        pin_read(source, *relation, candidates.size() == 1 && is_lookup(source, *relation));
      }
    }
  }

  void pin_read(const Source& source, const Relation& relation, bool lookup) {
    PinnedRead read{.table_name = relation.name.schema + '.' + relation.name.name, .table = relation.id};
    for (const Equality& equality : equalities_) {
      const Column* column = column_of(equality, source, relation);
      if (column == nullptr) continue;
      read.pins.insert(column->unique ? read.pins.begin() : read.pins.end(),
                       {key(relation, *column), equality.values, lookup && column->unique});
    }
    if (read.pins.empty()) return;
    keys_.reads.push_back(std::move(read));
    proved_.push_back(&relation);
  }

  // Whether the result has at most one row for each row of the table.
  [[nodiscard]] bool is_lookup(const Source& source, const Relation& relation) const {
    const std::size_t from = source.name.range.begin - 1;
    const std::size_t where = tokens_.find(range_.from(from), {"where"});
    const std::size_t limit = tokens_.find(range_, {"limit"});
    if (!tokens_.is(from, "from") || tokens_.has({from, where}, {",", "join", "straight_join"}) ||
        tokens_.has(range_, {"distinct", "distinctrow", "group", "having", "offset", "over"}) ||
        tokens_.has(range_.from(limit), {","}) || (findings_.runs_routines && !tokens_.mysql())) {
      return false;
    }
    const std::size_t order = tokens_.find(range_, {"order"});
    const auto counts = [&](std::size_t at) { return at < from || at > order; };
    const auto multiplies = [&](const Call& call) {
      return counts(call.name.range.begin) && !is_scalar_function(folded(call.name.name)) &&
             !tokens_.is_any(call.name.range.begin, {"select", "by", "in", "and", "or", "not", "when"});
    };
    // `t.count` is an aggregate on PostgreSQL.
    const auto calls_by_attribute = [&](Range name) {
      return counts(name.begin) && name.end - name.begin > 1 && !tokens_.is(name.end, ".") &&
             names_.column(relation, tokens_.name(name.end - 1)) == nullptr;
    };
    for (std::size_t at = range_.begin; at < range_.end; ++at) {
      if (tokens_.is(at, ".") && !tokens_.is_name(at - 1)) return false;
    }
    return std::ranges::none_of(usage_.calls, multiplies) && std::ranges::none_of(usage_.others, calls_by_attribute);
  }

  void write(const Target& target) {
    const bool inserts = tokens_.is(range_.begin, "insert");
    if (!inserts && usage_.sources.empty()) return;
    if (tokens_.has({range_.begin, target.name.range.begin}, {"ignore"}) && target.events.update) return;
    if (!inserts) parse_where();
    for (const Relation* relation : names_.relations(target.name, path_)) {
      if (!is_plain_table(*relation) || !relation->parents.empty() || findings_.written.at(relation).ways != 1)
        continue;
      PinnedWrite write{.table = relation->id, .inserts = inserts && !target.events.update};
      for (const Column& column : relation->columns) {
        if (column.indexed) write.columns.push_back({.column = key(*relation, column)});
      }
      const Columns overridden = overridden_columns(*relation, target.events, names_);
      if (!(inserts ? insert(target, *relation, overridden, write) : change(target, *relation, overridden, write)))
        continue;
      keys_.writes.push_back(std::move(write));
      proved_.push_back(relation);
    }
  }

  bool change(const Target& target, const Relation& relation, const Columns& overridden, PinnedWrite& write) const {
    const Source& source = usage_.sources.front();
    const std::size_t clause = tokens_.find(range_, {"set", "where"});
    // Only an alias may stand between the table and its clauses.
    if (!source.outermost || source.name.range.begin != target.name.range.begin ||
        clause > tokens_.skip(source.name.range.end, {"as"}) + 1) {
      return false;
    }
    for (ColumnWrite& each : write.columns) {
      const Column& column = *names_.column(relation, each.column.name);
      const auto pinned = std::ranges::find_if(
          equalities_, [&](const Equality& equality) { return column_of(equality, source, relation) == &column; });
      if (pinned == equalities_.end() || contains(overridden, column)) continue;
      each.matched = pinned->values;
      each.listed = !target.events.update || !contains(target.assigned, column) ||
                    (target.assigned && assigned_values(assignments(tokens_, clause, range_.end), column, each.stored));
    }
    return true;
  }

  // Collects the values that a list of assignments gives to the column. Returns false if one is not plain.
  bool assigned_values(Range list, const Column& column, std::vector<Operand>& out) const {
    const std::string wanted = folded(column.name);
    for (const Range item : tokens_.split(list, ",")) {
      const std::size_t equals = tokens_.find(item, {"=", ":="});
      bool named = false;
      for (std::size_t at = item.begin; at < equals; ++at) named |= tokens_.folded_name(at) == wanted;
      if (!named) continue;
      const std::optional<Operand> value = conditions_.operand(item.from(equals + 1));
      if (!value || tokens_.qualified_name(item.begin).range.end != equals) return false;
      out.push_back(*value);
    }
    return true;
  }

  // The columns that an INSERT fills, in order. `at` moves past their list.
  std::vector<const Column*> insert_columns(const Relation& relation, std::size_t& at) const {
    std::vector<const Column*> columns;
    if (!tokens_.is(at, "(")) {
      for (const Column& column : relation.columns) {
        if (!column.hidden) columns.push_back(&column);
      }
      return columns;
    }
    for (const Range item : tokens_.split(tokens_.inside(at), ",")) {
      columns.push_back(item.end == item.begin + 1 ? names_.column(relation, tokens_.name(item.begin)) : nullptr);
    }
    at = tokens_.after(at);
    return columns;
  }

  bool insert(const Target& target, const Relation& relation, const Columns& overridden, PinnedWrite& write) const {
    std::size_t at = target.name.range.end;
    if (tokens_.is(at, "as")) at += 2;
    const std::vector<const Column*> columns = insert_columns(relation, at);
    if (tokens_.has({range_.begin, at}, {"ignore"}) || !tokens_.is_any(at, {"values", "value"})) return false;
    std::vector<std::vector<Range>> rows;
    do {
      if (!tokens_.is(++at, "(") || rows.size() == most_row_values) return false;
      rows.push_back(tokens_.split(tokens_.inside(at), ","));
      at = tokens_.after(at);
    } while (tokens_.is(at, ","));
    if (at < range_.end && !tokens_.is_any(at, {"returning", "on"})) return false;
    for (ColumnWrite& each : write.columns) {
      const Column* column = names_.column(relation, each.column.name);
      const auto position = static_cast<std::size_t>(std::ranges::find(columns, column) - columns.begin());
      if (position == columns.size() || !can_pin(*column) || contains(overridden, *column)) continue;
      each.listed = std::ranges::all_of(rows, [&](const std::vector<Range>& row) {
        if (position >= row.size()) return false;
        const Range cell = row[position];
        if (!tokens_.mysql() && cell.end == cell.begin + 1 && tokens_.is(cell.begin, "null")) return true;
        const std::optional<Operand> value = conditions_.operand(cell);
        if (value) each.stored.push_back(*value);
        return value.has_value();
      });
      if (target.events.update) each.listed = each.listed && upsert_keeps(target, relation, *column, at);
    }
    return true;
  }

  // Whether the rows that an upsert updates have the inserted values in this column, before and after. `on` starts its
  // clause. An index may compare text in another way than its column does.
  [[nodiscard]] bool upsert_keeps(const Target& target, const Relation& relation, const Column& column,
                                  std::size_t on) const {
    const auto is_column = [&](std::size_t at) {
      return tokens_.is_name(at) && names_.column(relation, tokens_.name(at)) == &column;
    };
    const auto is_alone = [&](Range item) { return item.end == item.begin + 1 && is_column(item.begin); };
    const bool is_text = column.kind != catalog::ValueKind::integer && column.kind != catalog::ValueKind::uuid;
    const bool decides = tokens_.mysql()
                             ? column.unique && relation.unique_keys == 1
                             : !is_text && tokens_.is(on + 2, "(") &&
                                   std::ranges::any_of(tokens_.split(tokens_.inside(on + 2), ","), is_alone);
    if (!decides || !target.assigned) return false;
    const std::size_t set = tokens_.find(range_.from(on), {tokens_.mysql() ? "update" : "set"});
    // Some ORMs assign every column its inserted value, as `id = excluded.id` or `id = VALUES(id)`.
    return std::ranges::all_of(tokens_.split(assignments(tokens_, set, range_.end), ","), [&](Range item) {
      const std::size_t value = tokens_.find(item, {"=", ":="}) + 1;
      bool assigns = false;
      for (std::size_t at = item.begin; at < value; ++at) assigns |= tokens_.folded_name(at) == folded(column.name);
      const bool from_insert = tokens_.mysql() ? tokens_.is(value, "values") && item.end == value + 4
                                               : tokens_.folded_name(value) == "excluded" && item.end == value + 3;
      return !assigns || (value == item.begin + 2 && from_insert && is_column(value + 2));
    });
  }

  const Tokens& tokens_;
  Range range_;
  const SearchPath& path_;
  const Names& names_;
  const Findings& findings_;
  Usage usage_;
  Conditions conditions_;
  RowKeys& keys_;
  std::vector<Equality> equalities_;
  bool merges_columns_ = false;  // An unqualified column may belong to two tables.
  Relations proved_;
};

}  // namespace

std::shared_ptr<const RowKeys> prove_rows(const Reach& reach, const Statement* statement) {
  const Findings& findings = reach.findings();
  auto keys = std::make_shared<RowKeys>();
  keys->syntax = reach.context().syntax;
  if (findings.writes_anywhere) {
    keys->whole_writes = {invalidation::all_rows};
    return keys;
  }
  Relations proved;
  if (statement != nullptr && !findings.spans_rows) proved = Prover(*statement, reach, *keys).run();
  make_set(proved);
  for (const auto& [relation, ways] : findings.read) {
    if (is_cacheable(*relation) && !findings.modifies && !std::ranges::binary_search(proved, relation)) {
      keys->whole_reads.push_back(invalidation::any_row_tag(relation->id));
    }
  }
  for (const auto& [relation, written] : findings.written) {
    if (keys->writes.empty() || !std::ranges::binary_search(proved, relation)) {
      append_table_tags(*relation, written.only_inserts, keys->whole_writes);
    }
  }
  return keys;
}

}  // namespace cistern::sql
