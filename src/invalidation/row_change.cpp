#include "invalidation/row_change.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <boost/container/static_vector.hpp>

#include "protocol/hash.hpp"

namespace cistern::invalidation {
namespace {

// Past these, a change marks `whole` and a read depends on `any`.
constexpr std::size_t most_changed_columns = 32;
constexpr std::size_t most_change_tags = 1024;
constexpr std::size_t most_columns_by_value = 8;
constexpr std::size_t most_tags_by_value = 64;
constexpr std::size_t most_columns_by_table = 32;

// Beside these, each column is an aspect.
constexpr ColumnId any_aspect{1};
constexpr ColumnId whole_aspect{2};
// Takes the place of both for an insert into an open set, which a complete read can then ignore.
constexpr ColumnId inserted_aspect{3};

// A key's columns, each with its values or none.
using KeyParts = boost::container::static_vector<std::pair<ColumnId, const std::vector<KeyValue>*>, most_key_columns>;

std::uint64_t mix(std::uint64_t seed, auto value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(value)>>(value);
  return protocol::hash({bytes.data(), bytes.size()}, seed);
}

struct RowSet {
  std::uint64_t hashed = 0;
  bool has_value = false;

  [[nodiscard]] Tag tag(ColumnId aspect) const {
    return has_value ? value_tag(mix(hashed, aspect)) : column_tag(mix(hashed, aspect));
  }
  // An open set is marked a second time, under this name, by a change that cannot list the row key. A read that knows
  // which rows it holds hears of other changes to them by that key.
  [[nodiscard]] RowSet without_row_key() const { return {~hashed, has_value}; }
};

void for_each_set(RowSet set, std::span<const KeyParts::value_type> parts, const auto& visit) {
  if (parts.empty()) return visit(set);
  const auto& [column, values] = parts.front();
  set.hashed = mix(set.hashed, column);
  if (values == nullptr) return for_each_set(set, parts.subspan(1), visit);
  for (const KeyValue value : *values) for_each_set({mix(set.hashed, value), true}, parts.subspan(1), visit);
}

void for_each_set(TableId table, const KeyParts& parts, const auto& visit) {
  for_each_set(RowSet{static_cast<std::uint64_t>(table)}, {parts.data(), parts.size()}, visit);
}

std::size_t count_sets(const KeyParts& parts) {
  std::size_t count = 1;
  for (const auto& [column, values] : parts) count *= values != nullptr ? values->size() : 1;
  return count;
}

bool is_open(const KeyParts& parts) {
  return parts.empty() || std::ranges::count(parts, nullptr, &KeyParts::value_type::second) > 0;
}

bool has_column(const KeyParts& parts, ColumnId column) {
  return std::ranges::count(parts, column, &KeyParts::value_type::first) > 0;
}

const std::vector<KeyValue>* values_in(std::span<const ListedColumn> listed, ColumnId column) {
  const auto found = std::ranges::find(listed, column, &ListedColumn::column);
  return found == listed.end() ? nullptr : &found->values;
}

KeyParts parts_of(std::span<const ColumnId> key, std::span<const ListedColumn> listed) {
  KeyParts parts;
  for (const ColumnId column : key) parts.emplace_back(column, values_in(listed, column));
  if (count_sets(parts) <= most_key_values) return parts;
  for (auto& [column, values] : parts) values = nullptr;
  return parts;
}

// An update of one of a key's own columns moves rows between its sets, and so marks them `whole`.
void mark_sets(TableId table, const KeyParts& parts, const std::vector<ColumnId>* changed, bool lists_row_key,
               std::vector<Tag>& out) {
  const bool is_whole =
      changed == nullptr || std::ranges::any_of(*changed, [&](ColumnId column) { return has_column(parts, column); });
  const auto mark = [&](RowSet set) {
    out.push_back(set.tag(any_aspect));
    for (const ColumnId aspect : is_whole ? std::span(&whole_aspect, 1) : *changed) out.push_back(set.tag(aspect));
  };
  for_each_set(table, parts, [&](RowSet set) {
    mark(set);
    if (!lists_row_key && is_open(parts)) mark(set.without_row_key());
  });
}

void depend(RowSet set, const KeyParts& parts, const ColumnIds& columns, std::vector<Tag>& out) {
  const std::size_t most = set.has_value ? most_columns_by_value : most_columns_by_table;
  if (!columns || columns->size() > most || count_sets(parts) * (columns->size() + 1) > most_tags_by_value)
    return out.push_back(set.tag(any_aspect));
  out.push_back(set.tag(whole_aspect));
  for (const ColumnId column : *columns) {
    if (!has_column(parts, column)) out.push_back(set.tag(column));
  }
}

// While no row enters or leaves the set and no selecting column changes, the result holds the same rows in the same
// order. Another column then matters only in those rows.
void depend_on_open_set(const RowRead& read, RowSet set, const KeyParts& parts, std::vector<Tag>& out) {
  depend(read.held != nullptr ? set.without_row_key() : set, parts, read.used, out);
  if (read.extent == RowRead::Extent::complete) return;
  out.push_back(set.tag(inserted_aspect));
  if (read.held != nullptr) depend(set, parts, read.selecting, out);
}

}  // namespace

ColumnId column_id(std::string_view name) { return ColumnId{protocol::hash(name)}; }

KeyValue key_value(std::string_view canonical) { return KeyValue{protocol::hash(canonical)}; }

Tag any_insert_tag(TableId table) { return RowSet{static_cast<std::uint64_t>(table)}.tag(inserted_aspect); }

void append_row_change_tags(const TableKeys& table, RowOperation operation, std::span<const ListedColumn> listed,
                            const ColumnIds& changed, std::vector<Tag>& out) {
  out.push_back(any_row_tag(table.table));
  std::size_t value_count = 0;
  for (const ListedColumn& each : listed) value_count += each.values.size();
  const bool is_by_column = operation == RowOperation::update && changed && changed->size() <= most_changed_columns &&
                            value_count * changed->size() <= most_change_tags;
  const bool lists_row_key = !table.row_key || !is_open(parts_of({&*table.row_key, 1}, listed));
  const auto mark_key = [&](std::span<const ColumnId> key) {
    const KeyParts parts = parts_of(key, listed);
    if (operation == RowOperation::insert && is_open(parts)) {
      for_each_set(table.table, parts, [&](RowSet set) { out.push_back(set.tag(inserted_aspect)); });
    } else {
      mark_sets(table.table, parts, is_by_column ? &*changed : nullptr, lists_row_key, out);
    }
  };
  mark_key({});
  for (const std::vector<ColumnId>& key : table.keys) mark_key(key);
}

void append_row_read_tags(const RowRead& read, std::vector<Tag>& out) {
  if (read.pin.empty() && !read.used && read.held == nullptr && read.extent == RowRead::Extent::open)
    return out.push_back(any_row_tag(read.table));
  // Each bit says whether a change could list that column.
  for (unsigned kind = 0; kind < (1U << read.pin.size()); ++kind) {
    KeyParts parts;
    for (const ListedColumn& each : read.pin)
      parts.emplace_back(each.column, ((kind >> parts.size()) & 1U) != 0 ? &each.values : nullptr);
    for_each_set(read.table, parts, [&](RowSet set) {
      is_open(parts) ? depend_on_open_set(read, set, parts, out) : depend(set, parts, read.used, out);
    });
  }
  if (read.held == nullptr) return;
  const KeyParts parts{{read.held->column, &read.held->values}};
  for_each_set(read.table, parts, [&](RowSet set) { depend(set, parts, read.used, out); });
}

}  // namespace cistern::invalidation
