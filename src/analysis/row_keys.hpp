// What a plan keeps in order to turn one execution's values into tags. It holds no pointer into the catalog.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/conditions.hpp"
#include "invalidation/row_change.hpp"
#include "sql/scan.hpp"

namespace cistern::analysis {

// How a column compares and stores values.
struct ValueForm {
  catalog::ValueKind kind = catalog::ValueKind::other;
  // What it stores unchanged: integers in a range, or text up to a length.
  std::int64_t least = INT64_MIN;
  std::int64_t most = INT64_MAX;
  std::size_t longest = SIZE_MAX;
  bool zero_generates = false;
};

// Where an execution has all the values of one column.
struct ColumnValues {
  std::string name;
  ValueForm form;    // Of the column that the statement names, which may be another that is joined to this one.
  Operands matched;  // Those that a condition compares it with.
  Operands stored;   // Those that a write gives it.
};

// A column of the result that has the value of a table's key in each row.
struct ShownKey {
  std::string name;
  ValueForm form;
  std::size_t position = 0;
  bool may_be_null = false;  // Otherwise a NULL shows that an outer join found no row.
};

// One place in which a read uses a table.
struct TableRead {
  enum class Role : std::uint8_t {
    other,
    looked_up,    // By a unique key, as part of `RowKeys::lookup`.
    counted,      // Joined by a unique key to the rows of `RowKeys::count`.
    left_joined,  // By a unique key, and it has no say in which rows the result holds.
  };

  std::string table_name;
  invalidation::TableId table{};
  std::vector<std::vector<ColumnValues>> pins;  // Keys, the best first. Any one is enough.
  invalidation::ColumnIds used;
  invalidation::ColumnIds selecting;
  Role role = Role::other;
  std::optional<ShownKey> held;               // Its row key.
  std::optional<ShownKey> joined;             // The unique key that it is joined by, as the other side has it.
  std::optional<std::size_t> found_position;  // Of that key itself.
};

// The constants by which a read looks up unique keys. The product of their numbers is the most rows that it can find.
struct UniqueLookup {
  std::vector<ColumnValues> columns;
  bool joins_other_rows = false;  // So each of those rows may come several times.
};

// How to count the rows of the one table from which a read joins all others by unique keys.
struct RowCountPlan {
  catalog::Name table;
  ColumnValues key;
  std::vector<invalidation::Tag> spared;  // Those of inserts into the other tables.
};

struct TableWrite {
  // What keeps it from naming its rows, if it names none.
  enum class Limit : std::uint8_t { statement, indirect, trigger, truncate, spans_rows };

  invalidation::TableKeys table;
  invalidation::RowOperation operation = invalidation::RowOperation::remove;
  std::vector<ColumnValues> listed;
  invalidation::ColumnIds changed;
  // These only explain it.
  catalog::Name name;
  Limit limit = Limit::statement;
};

// How to ask for the other keys of the one row that an update or a delete names.
struct OldValuesPlan {
  struct Column {
    std::string name;
    ValueForm form;
    std::vector<invalidation::Tag> spared;  // Those that the write marks only for want of its value.
  };

  std::size_t write = 0;  // In `RowKeys::writes`.
  catalog::Name table;
  ColumnValues key;
  std::vector<Column> columns;
};

struct RowKeys {
  sql::Syntax syntax;
  // Sorted ordinals of those that cannot be taken for today's date or time.
  std::vector<std::uint32_t> plain_literals;
  std::vector<std::uint32_t> plain_parameters;
  std::vector<TableRead> reads;
  UniqueLookup lookup;
  std::optional<RowCountPlan> count;
  std::size_t result_columns = 0;
  std::vector<TableWrite> writes;
  std::optional<OldValuesPlan> old_values;
};

}  // namespace cistern::analysis
