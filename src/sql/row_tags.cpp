#include <algorithm>

#include "invalidation/row_change.hpp"
#include "sql/findings.hpp"
#include "sql/key_values.hpp"
#include "sql/literals.hpp"

namespace cistern::sql {
namespace {

bool reads_clock(const Syntax& syntax, const Values& values) {
  const auto in_literal = [&](Literal where) {
    return literal_reads_clock(values.text.substr(where.offset, where.size), syntax);
  };
  const auto in_parameter = [](const Parameter& given) { return value_reads_clock(given.bytes); };
  return syntax.engine == Engine::postgres &&
         (std::ranges::any_of(values.literals, in_literal) || std::ranges::any_of(values.parameters, in_parameter));
}

void add_read(const PinnedRead& read, const Syntax& syntax, const Values& values, ReadTags& out) {
  std::vector<std::string> keys;
  for (const Pin& pin : read.pins) {
    keys.clear();
    if (!canonical_values(pin.column, pin.values, Use::compared, syntax, values, keys)) continue;
    if (out.tags.size() + keys.size() > 2 * most_row_values) break;
    make_set(keys);
    for (const std::string& key : keys) out.tags.push_back(invalidation::value_tag(read.table, pin.column.name, key));
    out.tags.push_back(pin.column.unpinned);
    (pin.counts_rows ? out.unless_all_found : out.tags).push_back(pin.column.inserted);
    if (pin.counts_rows) out.all_found = keys.size();
    return;
  }
  out.tags.push_back(invalidation::any_row_tag(read.table));
}

}  // namespace

void read_tags(const Plan& plan, const Values& values, ReadTags& out) {
  out.bypass = Reason::none;
  out.tags.clear();
  out.unless_all_found.clear();
  out.all_found.reset();
  if (!plan.row_keys) return;
  const RowKeys& keys = *plan.row_keys;
  if (reads_clock(keys.syntax, values)) out.bypass = Reason::volatile_value;
  for (const PinnedRead& read : keys.reads) add_read(read, keys.syntax, values, out);
  out.tags.insert(out.tags.end(), keys.whole_reads.begin(), keys.whole_reads.end());
}

std::vector<std::string> row_key_names(const Plan& plan) {
  std::vector<std::string> names;
  if (!plan.row_keys) return names;
  for (const PinnedRead& read : plan.row_keys->reads)
    names.push_back(read.table_name + '(' + read.pins.front().column.name + ')');
  return names;
}

void write_tags(const Plan& plan, const Values& values, std::vector<invalidation::Tag>& out) {
  if (!plan.row_keys) {
    out.insert(out.end(), plan.table_writes.begin(), plan.table_writes.end());
    return;
  }
  const RowKeys& keys = *plan.row_keys;
  out.insert(out.end(), keys.whole_writes.begin(), keys.whole_writes.end());
  std::size_t room = most_row_values;
  std::vector<invalidation::IndexedColumn> columns;
  for (const PinnedWrite& write : keys.writes) {
    columns.clear();
    for (const ColumnWrite& each : write.columns) {
      std::vector<std::string> found;
      const bool known = each.listed &&
                         canonical_values(each.column, each.matched, Use::compared, keys.syntax, values, found) &&
                         canonical_values(each.column, each.stored, Use::stored, keys.syntax, values, found);
      make_set(found);
      invalidation::IndexedColumn& column = columns.emplace_back(invalidation::IndexedColumn{each.column.name});
      if (!known || found.size() > room) continue;
      room -= found.size();
      column.values = std::move(found);
    }
    using enum invalidation::RowOperation;
    invalidation::append_row_change_tags(write.table, write.inserts ? insert : update_or_delete, columns, out);
  }
}

}  // namespace cistern::sql
