#include "invalidation/row_change.hpp"

namespace cistern::invalidation {

void append_row_change_tags(TableId table, RowOperation operation, std::span<const IndexedColumn> columns,
                            std::vector<Tag>& out) {
  out.push_back(any_row_tag(table));
  for (const IndexedColumn& column : columns) {
    if (column.values) {
      for (const std::string& value : *column.values) out.push_back(value_tag(table, column.name, value));
    } else if (operation == RowOperation::insert) {
      out.push_back(inserted_tag(table, column.name));
    } else {
      out.push_back(any_value_tag(table, column.name));
    }
  }
}

}  // namespace cistern::invalidation
