// Row images in the binary log. Only integers and strings are read; other columns are stepped over.
#pragma once

#include <vector>

#include "changes/marks.hpp"
#include "protocol/bytes.hpp"

namespace cistern::changes::mysql {

struct Layout {
  std::uint8_t type = 0;
  std::uint16_t detail = 0;
};

struct TableMap {
  catalog::Name name;
  std::vector<Layout> columns;  // Empty if one has a type that is not known here.
};

// `reader` is past the event's table id and flags.
TableMap read_table_map(protocol::Reader& reader);

// `reader` is at the count of columns. Returns false if the rows do not fit the relation.
bool mark_rows(protocol::Reader& reader, RowChange::Kind kind, const TableMap& map, const catalog::Relation& relation,
               Marks& marks);
void mark_all_rows(RowChange::Kind kind, const catalog::Relation& relation, Marks& marks);

}  // namespace cistern::changes::mysql
