#include "analysis/written_rows.hpp"

#include <algorithm>
#include <utility>

#include "analysis/given_values.hpp"
#include "analysis/key_values.hpp"
#include "analysis/reach.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

class WriteLister {
 public:
  WriteLister(const sql::Write& write, const catalog::Relation& relation, const Reach& reach)
      : write_(write), relation_(relation), names_(reach.names), mysql_(reach.mysql()) {
    if (write.where) equalities_ = equalities_of(*write.where, Text::client);
  }

  void list(const catalog::Column& column, WrittenRows& out) const {
    ColumnValues values{column.name, value_form(column, mysql_ ? Engine::mysql : Engine::postgres)};
    if (write_.verb == sql::Write::Verb::update || write_.verb == sql::Write::Verb::remove) {
      if (list_changed(column, values)) out.changed.push_back(std::move(values));
    } else if (list_inserted(column, values)) {
      if (conflicts_share(column)) out.changed.push_back(values);
      out.inserted.push_back(std::move(values));
    }
  }

 private:
  [[nodiscard]] bool is_column(std::string_view name, const catalog::Column& column) const {
    return names_.column(relation_, name) == &column;
  }

  // PostgreSQL refuses a bare name that a table in FROM has too.
  [[nodiscard]] bool names_column(const ColumnName& given, const catalog::Column& column) const {
    const sql::Name& name = given.name;
    const sql::Source& target = write_.sources.front();
    const bool has_schema = target.alias.empty() && names_.same(name.outer_qualifier, relation_.name.schema);
    return is_column(name.name, column) && given.keeps(column) &&
           (name.qualifier.empty() ||
            (name.qualifier == target.label() && (name.outer_qualifier.empty() || has_schema)));
  }

  bool add_stored(const sql::Expression& value, ColumnValues& out) const {
    // MySQL may store something else in place of a NULL.
    if (value.is(sql::Expression::Kind::constant, "null")) return !mysql_;
    std::optional<Operand> operand = operand_of(value, Text::client);
    if (operand) out.stored.push_back(std::move(*operand));
    return operand.has_value();
  }

  bool list_changed(const catalog::Column& column, ColumnValues& out) const {
    const auto pinned =
        std::ranges::find_if(equalities_, [&](const Equality& each) { return names_column(each.column, column); });
    if (pinned == equalities_.end()) return false;
    out.matched = pinned->values;
    return std::ranges::all_of(write_.assignments, [&](const sql::ColumnAssignment& each) {
      return !is_column(each.column.name, column) || (each.value && add_stored(*each.value, out));
    });
  }

  // Where an INSERT's rows have the column's value.
  [[nodiscard]] std::optional<std::size_t> position_of(const catalog::Column& column) const {
    if (write_.columns.empty()) {
      if (column.hidden) return std::nullopt;
      return std::count_if(relation_.columns.data(), &column, [](const auto& each) { return !each.hidden; });
    }
    const auto is_it = [&](const std::string& name) { return is_column(name, column); };
    if (std::ranges::count_if(write_.columns, is_it) != 1) return std::nullopt;
    return std::ranges::find_if(write_.columns, is_it) - write_.columns.begin();
  }

  bool list_inserted(const catalog::Column& column, ColumnValues& out) const {
    const std::optional<std::size_t> position = position_of(column);
    if (!write_.rows || !position || (write_.discards_identity && column.auto_increment)) return false;
    // `(x).*` stands for several values.
    const auto spreads = [](const sql::Expression& cell) { return cell.kind == sql::Expression::Kind::all_columns; };
    if (const auto* select = std::get_if<sql::Select>(&write_.rows->body)) {
      if (*position >= select->outputs.size() || select->merges_rows ||
          std::ranges::any_of(select->outputs, spreads, &sql::Output::value))
        return false;
      const sql::Expression& output = select->outputs[*position].value;
      std::optional<Operand> value = mysql_ ? operand_of(output, Text::client) : given_value(output, *select, names_);
      if (value) out.stored.push_back(std::move(*value));
      return value.has_value();
    }
    const auto add_row = [&](const sql::Expressions& row) {
      return *position < row.size() && std::ranges::none_of(row, spreads) && add_stored(row[*position], out);
    };
    const auto* const values = std::get_if<sql::ValueRows>(&write_.rows->body);
    return values != nullptr && values->rows.size() <= invalidation::most_key_values &&
           std::ranges::all_of(values->rows, add_row);
  }

  // Whether the rows that an upsert updates, or that REPLACE deletes, have the inserted values in this column, before
  // and after. On PostgreSQL an index may compare text in another way than its column does.
  [[nodiscard]] bool conflicts_share(const catalog::Column& column) const {
    const auto names_it = [&](const sql::Expression& value) {
      return value.kind == sql::Expression::Kind::column && is_column(value.name.name, column);
    };
    const auto is_in_key = [&](const catalog::UniqueKey& key) {
      return std::ranges::count(key.columns, column.name) > 0;
    };
    const bool decides =
        mysql_ ? relation_.unique_indexes > 0 &&
                     std::cmp_equal(std::ranges::count_if(relation_.unique_keys, is_in_key), relation_.unique_indexes)
               : !is_text(column.kind) && std::ranges::any_of(write_.conflict_key, names_it);
    // Some ORMs assign every column its inserted value, as `id = excluded.id` or `id = VALUES(id)`.
    const auto is_inserted_value = [&](const sql::Expression& value) {
      const std::string_view row = mysql_ ? std::string_view(write_.new_row_alias) : "excluded";
      if (names_it(value)) return !row.empty() && value.name.qualifier == row;
      return mysql_ && value.kind == sql::Expression::Kind::call && sql::folded(value.name.name) == "values" &&
             value.operands.size() == 1 && names_it(value.operands.front());
    };
    return decides && std::ranges::all_of(write_.assignments, [&](const sql::ColumnAssignment& each) {
             return !is_column(each.column.name, column) || (each.value && is_inserted_value(*each.value));
           });
  }

  const sql::Write& write_;
  const catalog::Relation& relation_;
  const Names& names_;
  bool mysql_;
  std::vector<Equality> equalities_;
};

}  // namespace

WrittenRowsPtr list_written_rows(const sql::Write& write, const catalog::Relation& relation, const Reach& reach,
                                 const SearchPath& path) {
  const bool is_joined =
      reach.mysql() && (write.sources.size() > 1 || write.sources.front().kind != sql::Source::Kind::table);
  const auto is_known = [&](const sql::ColumnAssignment& each) {
    return reach.names.column(relation, each.column.name) != nullptr;
  };
  if (write.verb == sql::Write::Verb::merge || write.splits_rows || is_joined || !is_cacheable(relation) ||
      !relation.rules.empty() || !std::ranges::all_of(write.assignments, is_known))
    return nullptr;
  const WriteLister lister(write, relation, reach);
  auto rows = std::make_shared<WrittenRows>();
  for (const catalog::Column& column : relation.columns) {
    // A partition may have an index of its own.
    if ((column.indexed || !relation.children.empty()) && column.kind != catalog::ValueKind::other &&
        (!is_string(column.kind) || reach.knows_strings(path)))
      lister.list(column, *rows);
  }
  return rows;
}

WrittenRowsPtr rows_deleted_by(const catalog::Cascade& cascade, const catalog::Relation& parent,
                               const WrittenRows& deleted, const catalog::Relation& child, const Names& names) {
  constexpr unsigned most_cascades = 4;
  if (deleted.cascades >= most_cascades || !child.rules.empty()) return nullptr;
  WrittenRows rows{.cascades = deleted.cascades + 1};
  for (std::size_t place = 0; place < cascade.child_columns.size(); ++place) {
    const catalog::Column* const from = names.column(parent, cascade.parent_columns[place]);
    const catalog::Column* const to = names.column(child, cascade.child_columns[place]);
    if (from == nullptr || to == nullptr || !compare_alike(*from, *to)) continue;
    const auto listed = std::ranges::find(deleted.changed, from->name, &ColumnValues::name);
    if (listed != deleted.changed.end()) rows.changed.emplace_back(*listed).name = to->name;
  }
  return rows.changed.empty() ? nullptr : std::make_shared<const WrittenRows>(std::move(rows));
}

}  // namespace cistern::analysis
