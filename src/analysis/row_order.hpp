// How far the order of a result counts when two answers with the same rows are compared. Rows that tie may come in any
// order, and the values that they are sorted by are often not in the result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace cistern::sql {
struct Query;
}

namespace cistern::analysis {

struct RowOrder {
  enum class Counts : std::uint8_t {
    never,  // There is no ORDER BY, or it sorts by what the rows show, so only ties can have moved.
    in_columns,
    in_whole_rows,
  };

  Counts counts = Counts::never;
  // Those of the tables that it sorts by. Rows of a join that are alike in these are taken to tie.
  std::vector<std::size_t> columns;
};

RowOrder row_order_of(const sql::Query& query);

}  // namespace cistern::analysis
