#include "analysis/old_values.hpp"

#include <algorithm>

#include "analysis/key_values.hpp"
#include "analysis/questions.hpp"
#include "sql/lexer.hpp"

namespace cistern::analysis {
namespace {

constexpr std::size_t first_old_value = 2;

bool names_one_row(const catalog::Relation& relation, const ColumnValues& column) {
  const auto is_its_key = [&](const catalog::UniqueKey& key) { return key.columns == std::vector{column.name}; };
  return can_ask_by(relation.name, column) && column.matched.size() == 1 && column.stored.empty() &&
         std::ranges::any_of(relation.unique_keys, is_its_key);
}

std::vector<invalidation::Tag> tags_spared_by(const TableWrite& write, const catalog::Column& column) {
  std::vector<invalidation::ListedColumn> listed;
  listed.reserve(write.listed.size() + 1);
  for (const ColumnValues& each : write.listed) listed.push_back({invalidation::column_id(each.name)});
  std::vector<invalidation::Tag> without;
  invalidation::append_row_change_tags(write.table, write.operation, listed, write.changed, without);
  listed.push_back({invalidation::column_id(column.name)});
  std::vector<invalidation::Tag> with;
  invalidation::append_row_change_tags(write.table, write.operation, listed, write.changed, with);
  std::erase_if(without, [&](invalidation::Tag tag) { return std::ranges::count(with, tag) > 0; });
  return without;
}

}  // namespace

std::optional<OldValuesPlan> plan_old_values(const catalog::Relation& relation, const RowKeys& keys,
                                             const std::function<bool(const catalog::Column&)>& kept) {
  const TableWrite& write = keys.writes.back();
  const auto key = std::ranges::find_if(write.listed, [&](const auto& each) { return names_one_row(relation, each); });
  if (key == write.listed.end()) return std::nullopt;
  OldValuesPlan plan{keys.writes.size() - 1, relation.name, *key};
  for (const catalog::Column& column : relation.columns) {
    if (column.indexed && column.kind != catalog::ValueKind::other && column.kind != catalog::ValueKind::bytes &&
        kept(column) && sql::is_ascii(column.name) &&
        std::ranges::count(write.listed, column.name, &ColumnValues::name) == 0)
      plan.columns.push_back({column.name, value_form(column, keys.syntax.engine), tags_spared_by(write, column)});
  }
  return plan.columns.empty() ? std::nullopt : std::optional(std::move(plan));
}

std::optional<OldValuesQuery> old_values_query(const Plan& plan, const Values& values,
                                               const std::function<bool(std::span<const invalidation::Tag>)>& pays) {
  if (!plan.row_keys || !plan.row_keys->old_values) return std::nullopt;
  const RowKeys& keys = *plan.row_keys;
  const OldValuesPlan& wanted = *keys.old_values;
  OldValuesQuery query;
  std::ranges::copy_if(wanted.columns, std::back_inserter(query.columns), pays, &OldValuesPlan::Column::spared);
  const auto key = query.columns.empty() ? std::nullopt : key_values(wanted.key, keys.syntax, values);
  if (!key || key->size() != 1) return std::nullopt;
  std::vector<std::string> names;
  std::ranges::transform(query.columns, std::back_inserter(names), &OldValuesPlan::Column::name);
  query.text = ask_for_row(wanted.table, wanted.key, key->front(), names, keys.syntax.engine);
  invalidation::ColumnIds used(std::in_place);
  std::ranges::transform(names, std::back_inserter(*used), invalidation::column_id);
  const invalidation::ListedColumn pin{invalidation::column_id(wanted.key.name),
                                       {invalidation::key_value(key->front())}};
  invalidation::append_row_read_tags({.table = keys.writes[wanted.write].table.table,
                                      .pin = {&pin, 1},
                                      .used = used,
                                      .selecting = used,
                                      .extent = invalidation::RowRead::Extent::complete},
                                     query.premises);
  query.premises.push_back(invalidation::all_rows);
  return query;
}

std::vector<invalidation::ListedColumn> read_old_values(const OldValuesQuery& query, const sql::Syntax& syntax,
                                                        std::span<const std::string> row) {
  std::vector<invalidation::ListedColumn> listed;
  // A row that is not there, or that a policy hides, may be by the time of the write.
  if (row.size() != first_old_value + query.columns.size() || row[first_old_value - 1].empty()) return listed;
  for (std::size_t place = 0; place < query.columns.size(); ++place) {
    const OldValuesPlan::Column& column = query.columns[place];
    const std::string& field = row[first_old_value + place];
    // A NULL comes back empty.
    if (field.empty() && !is_text(column.form.kind)) {
      listed.push_back({invalidation::column_id(column.name)});
    } else if (const auto value = shown_value(column.form, syntax, {Parameter::Kind::text, field})) {
      listed.push_back({invalidation::column_id(column.name), {*value}});
    }
  }
  return listed;
}

}  // namespace cistern::analysis
