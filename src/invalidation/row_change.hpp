// From a change of rows to the tags that it marks. Statements and change feeds both come through here.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "invalidation/tags.hpp"

namespace cistern::invalidation {

enum class RowOperation : std::uint8_t { insert, update_or_delete };

struct IndexedColumn {
  std::string_view name;
  // Every value that it has in those rows, before and after, as `value_tag` takes them. Absent if one is not known.
  std::optional<std::vector<std::string>> values;
};

// `columns` must be all of the table's indexed columns, since a read may depend on any of them.
void append_row_change_tags(TableId table, RowOperation operation, std::span<const IndexedColumn> columns,
                            std::vector<Tag>& out);

}  // namespace cistern::invalidation
