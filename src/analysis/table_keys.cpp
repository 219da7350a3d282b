#include "analysis/table_keys.hpp"

#include <algorithm>
#include <tuple>

#include "analysis/key_values.hpp"

namespace cistern::analysis {

std::vector<Key> keys_of(const catalog::Relation& relation) {
  std::vector<Key> keys;
  const auto add = [&](const Key& key, bool is_first) {
    if (!key.empty() && std::ranges::count(keys, key) == 0) keys.insert(is_first ? keys.begin() : keys.end(), key);
  };
  for (const catalog::UniqueKey& unique : relation.unique_keys) {
    Key key;
    for (const std::string& name : unique.columns) {
      const auto column = std::ranges::find(relation.columns, name, &catalog::Column::name);
      if (column != relation.columns.end() && column->kind != catalog::ValueKind::other &&
          key.size() < invalidation::most_key_columns && std::ranges::count(key, &*column) == 0)
        key.push_back(&*column);
    }
    add(key, unique.is_primary);
  }
  Key others;
  for (const catalog::Column& column : relation.columns) {
    if (column.indexed && column.kind != catalog::ValueKind::other) others.push_back(&column);
  }
  // Indexed text is often a status, which pins a read to many rows.
  std::ranges::sort(others, std::greater(), [&](const catalog::Column* column) {
    return std::tuple(column->index_place, !is_text(column->kind), relation.columns.data() - column);
  });
  for (const catalog::Column* column : others) add({column}, false);
  return keys;
}

const catalog::Column* row_key_of(const std::vector<Key>& keys) {
  return keys.empty() ? nullptr : keys.front().front();
}

invalidation::TableKeys table_keys(const catalog::Relation& relation) {
  invalidation::TableKeys table{relation.id};
  const std::vector<Key> keys = keys_of(relation);
  for (const Key& key : keys) {
    std::vector<invalidation::ColumnId>& ids = table.keys.emplace_back();
    for (const catalog::Column* column : key) ids.push_back(invalidation::column_id(column->name));
  }
  if (const catalog::Column* column = row_key_of(keys)) table.row_key = invalidation::column_id(column->name);
  return table;
}

void append_table_tags(const catalog::Relation& relation, std::vector<invalidation::Tag>& out) {
  const invalidation::TableKeys table = table_keys(relation);
  for (const auto operation : {invalidation::RowOperation::insert, invalidation::RowOperation::remove})
    invalidation::append_row_change_tags(table, operation, {}, std::nullopt, out);
}

}  // namespace cistern::analysis
