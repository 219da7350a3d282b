#include "invalidation/write_set.hpp"

#include <algorithm>

namespace cistern::invalidation {
namespace {

void merge_change(SchemaChange& into, const SchemaChange& change) {
  const bool too_many = into.names.size() + change.names.size() > WriteSet::max_changed_names;
  into.privileges = into.privileges || change.privileges;
  into.anything = into.anything || change.anything || too_many;
  if (!into.anything) into.names.insert(into.names.end(), change.names.begin(), change.names.end());
}

void merge_writers(WriteSet& into, const WriteSet& other) {
  if (into.empty()) into.first_writer = other.first_writer;
  if (into.first_writer == other.first_writer && other.later_writers.empty()) return;
  for (const Tag tag : into.grain == WriteSet::Grain::rows ? other.rows : other.tables) {
    if (!into.rows.contains(tag) && other.writer_of(tag) != into.first_writer)
      into.later_writers.emplace(tag, other.writer_of(tag));
  }
}

}  // namespace

void WriteSet::merge(const WriteSet& other) {
  if (other.grain == Grain::tables || rows.size() + other.rows.size() > max_row_tags) grain = Grain::tables;
  merge_writers(*this, other);
  if (grain == Grain::rows) {
    rows.insert(other.rows.begin(), other.rows.end());
    premises.insert(other.premises.begin(), other.premises.end());
    learnt = std::min(learnt, other.learnt);
  }
  tables.insert(other.tables.begin(), other.tables.end());
  definitions.insert(other.definitions.begin(), other.definitions.end());
  planned = std::min(planned, other.planned);
  redefines.insert(other.redefines.begin(), other.redefines.end());
  if (other.change) merge_change(change ? *change : change.emplace(), *other.change);
}

void WriteSet::widen_to_all_rows() {
  rows.insert(all_rows);
  tables.insert(all_rows);
}

}  // namespace cistern::invalidation
