// The values that a write's own text gives for the keys of the rows that it touches.
#pragma once

#include <memory>
#include <vector>

#include "analysis/names.hpp"
#include "analysis/row_keys.hpp"

namespace cistern::analysis {

class Reach;

struct WrittenRows {
  std::vector<ColumnValues> inserted;
  std::vector<ColumnValues> changed;  // Of the rows that it updates or deletes, before and after.
  unsigned cascades = 0;              // That led here.
};
// Null if none are known.
using WrittenRowsPtr = std::shared_ptr<const WrittenRows>;

// For one of the client's statements, whose only target is this relation.
WrittenRowsPtr list_written_rows(const sql::Write& write, const catalog::Relation& relation, const Reach& reach,
                                 const SearchPath& path);
// The child rows that a cascade deletes have the values of the deleted parents in their foreign key.
WrittenRowsPtr rows_deleted_by(const catalog::Cascade& cascade, const catalog::Relation& parent,
                               const WrittenRows& deleted, const catalog::Relation& child, const Names& names);

}  // namespace cistern::analysis
