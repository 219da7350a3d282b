// The keys by which a table's rows are told apart. Reads, writes and change feeds all take them from here.
#pragma once

#include <vector>

#include "catalog/schema.hpp"
#include "invalidation/row_change.hpp"

namespace cistern::analysis {

using Key = std::vector<const catalog::Column*>;

// Unique keys come first, led by the primary key, and then each other indexed column, the most selective first. Of a
// composite key they hold the first few columns whose values have one form.
std::vector<Key> keys_of(const catalog::Relation& relation);
// The first column of the first key, if there is one.
const catalog::Column* row_key_of(const std::vector<Key>& keys);
invalidation::TableKeys table_keys(const catalog::Relation& relation);

// The tags for any write to any rows of the relation.
void append_table_tags(const catalog::Relation& relation, std::vector<invalidation::Tag>& out);

}  // namespace cistern::analysis
