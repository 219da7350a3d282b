// What a plan keeps in order to turn one execution's values into tags. It holds no pointer into the catalog.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sql/conditions.hpp"
#include "sql/plan.hpp"

namespace cistern::sql {

// Past this many values, a statement counts as touching its whole table.
inline constexpr std::size_t most_row_values = 256;

struct KeyColumn {
  std::string name;
  catalog::ValueKind kind = catalog::ValueKind::other;
  // What it stores unchanged: integers in a range, or text up to a length.
  std::int64_t least = INT64_MIN;
  std::int64_t most = INT64_MAX;
  std::size_t longest = SIZE_MAX;
  bool zero_generates = false;
  invalidation::Tag unpinned{};
  invalidation::Tag inserted{};
};

struct Pin {
  KeyColumn column;
  std::vector<Operand> values;
  bool counts_rows = false;  // One result row for each value shows that all were found.
};

struct PinnedRead {
  std::string table_name;
  invalidation::TableId table{};
  std::vector<Pin> pins;  // The best first. Any one is enough.
};

struct ColumnWrite {
  KeyColumn column;
  std::vector<Operand> matched;  // The values that the rows had.
  std::vector<Operand> stored;   // The values that they get.
  bool listed = false;           // Together those are all the values.
};

struct PinnedWrite {
  invalidation::TableId table{};
  bool inserts = false;
  std::vector<ColumnWrite> columns;
};

struct RowKeys {
  Syntax syntax;
  std::vector<invalidation::Tag> whole_reads;
  std::vector<PinnedRead> reads;
  std::vector<invalidation::Tag> whole_writes;
  std::vector<PinnedWrite> writes;
};

}  // namespace cistern::sql
