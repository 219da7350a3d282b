// The tags that a change of rows marks, and those that a read of rows depends on. Statements and change feeds both come
// through here. The two functions share one duty: if the change can alter the read, they give a common tag.
//
// A tag is a *set* of rows and an *aspect*. For each key of the table, a change marks one kind of set: the rows with
// the values that it can list for the key's columns, leaving open the columns that it cannot. A read that is pinned to
// a key depends on every kind of set that its rows could be in, so it meets the change whatever that could list. The
// whole table is the key with no columns.
//
// The aspect says what happened to the rows. A change marks `any`, and either each column that it can change or
// `whole`. A read depends on `any`, or on `whole` and each column that it uses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "invalidation/tags.hpp"

namespace cistern::invalidation {

// Past this many values of a key, rows count as not listed.
inline constexpr std::size_t most_key_values = 256;
// A read depends on two to the power of this many kinds of set.
inline constexpr std::size_t most_key_columns = 3;

enum class ColumnId : std::uint64_t {};
enum class KeyValue : std::uint64_t {};
ColumnId column_id(std::string_view name);
// Values that the server takes to be equal must have the same `canonical` form.
KeyValue key_value(std::string_view canonical);

// When absent, any column.
using ColumnIds = std::optional<std::vector<ColumnId>>;

// Every value but NULL that a column has in some rows.
struct ListedColumn {
  ColumnId column{};
  std::vector<KeyValue> values;
};

struct TableKeys {
  TableId table{};
  std::vector<std::vector<ColumnId>> keys;  // All that a read may be pinned to.
  std::optional<ColumnId> row_key;          // The one of them by which a result names the rows that it holds.
};

enum class RowOperation : std::uint8_t { insert, update, remove };

// `listed` covers the rows both before and after. `changed` counts only for an update.
void append_row_change_tags(const TableKeys& table, RowOperation operation, std::span<const ListedColumn> listed,
                            const ColumnIds& changed, std::vector<Tag>& out);

// Every insert into the table marks this.
Tag any_insert_tag(TableId table);

// What a read needs of one table.
struct RowRead {
  // `complete`: it found every row that its unique key can match, so only a change to one of those rows matters.
  enum class Extent : std::uint8_t { open, complete };

  TableId table{};
  std::span<const ListedColumn> pin;  // A key, in the order of its columns. Rows with other values do not matter.
  const ColumnIds& used;
  const ColumnIds& selecting;          // Those that decide which rows the result holds, and in what order.
  const ListedColumn* held = nullptr;  // The row key of each row that the result holds, if it shows that.
  Extent extent = Extent::open;
};

void append_row_read_tags(const RowRead& read, std::vector<Tag>& out);

}  // namespace cistern::invalidation
