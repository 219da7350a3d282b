#include "analysis/row_tags.hpp"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>

#include "analysis/findings.hpp"
#include "analysis/key_values.hpp"
#include "analysis/shown_keys.hpp"
#include "sql/literals.hpp"

namespace cistern::analysis {
namespace {

using invalidation::ListedColumn;
using invalidation::RowRead;

// Once an entry has this many tags, each further table counts as a whole.
constexpr std::size_t most_entry_tags = 1024;

// PostgreSQL reads words such as 'today' as times, and MySQL gives today's date to a TIME.
bool reads_clock(const RowKeys& keys, const Values& values) {
  const bool is_postgres = keys.syntax.engine == Engine::postgres;
  for (std::uint32_t index = 0; is_postgres && index < values.literals.size(); ++index) {
    const sql::Literal where = values.literals[index];
    if (sql::literal_reads_clock(values.text.substr(where.offset, where.size), keys.syntax) &&
        !std::ranges::binary_search(keys.plain_literals, index))
      return true;
  }
  for (std::uint32_t index = 0; index < values.parameters.size(); ++index) {
    const Parameter& given = values.parameters[index];
    if ((is_postgres ? sql::value_reads_clock(given.bytes) : given.kind == Parameter::Kind::time) &&
        !std::ranges::binary_search(keys.plain_parameters, index))
      return true;
  }
  return false;
}

std::optional<ListedColumn> list_column(const ColumnValues& column, const RowKeys& keys, const Values& values) {
  auto found = key_values(column, keys.syntax, values);
  if (!found) return std::nullopt;
  ListedColumn listed{invalidation::column_id(column.name)};
  std::ranges::transform(*found, std::back_inserter(listed.values), invalidation::key_value);
  make_set(listed.values);
  return listed;
}

// The first whose values are all known.
std::vector<ListedColumn> choose_pin(const TableRead& read, const RowKeys& keys, const Values& values) {
  for (const std::vector<ColumnValues>& columns : read.pins) {
    std::vector<ListedColumn> pin;
    std::size_t count = 1;
    for (const ColumnValues& column : columns) {
      std::optional<ListedColumn> listed = list_column(column, keys, values);
      if (!listed) break;
      count *= std::max<std::size_t>(listed->values.size(), 1);
      pin.push_back(std::move(*listed));
    }
    if (pin.size() == columns.size() && count <= invalidation::most_key_values) return pin;
  }
  return {};
}

std::optional<std::uint64_t> most_found_by(const RowKeys& keys, const Values& values) {
  if (keys.lookup.columns.empty()) return std::nullopt;
  std::uint64_t count = 1;
  for (const ColumnValues& column : keys.lookup.columns) {
    auto found = key_values(column, keys.syntax, values);
    if (!found || count > invalidation::most_key_values) return std::nullopt;
    // Two texts may have one form here and yet find two rows.
    if (!is_text(column.form.kind)) make_set(*found);
    count *= found->size();
  }
  return count;
}

bool has_column(std::span<const ListedColumn> pin, const ShownKey& key) {
  return std::ranges::count(pin, invalidation::column_id(key.name), &ListedColumn::column) > 0;
}

// Whether the keys of the rows that it holds would make its tags finer.
bool gains_by_held_rows(const TableRead& read, const RowRead& rows) {
  return read.held && !has_column(rows.pin, *read.held) &&
         (rows.extent == RowRead::Extent::complete || read.used != read.selecting);
}

void append_bounded(const RowRead& read, std::vector<invalidation::Tag>& out) {
  out.size() < most_entry_tags ? invalidation::append_row_read_tags(read, out)
                               : out.push_back(invalidation::any_row_tag(read.table));
}

}  // namespace

void ReadTags::assign(const Plan& plan, const Values& values) {
  keys_ = plan.row_keys;
  bypass_ = keys_ && reads_clock(*keys_, values) ? Reason::volatile_value : Reason::none;
  counted_.reset();
  pins_.clear();
  least_.clear();
  sufficient_.clear();
  if (!keys_) return;
  most_found_ = most_found_by(*keys_, values);
  for (const TableRead& read : keys_->reads) {
    const Pin& pin = pins_.emplace_back(choose_pin(read, *keys_, values));
    RowRead rows{read.table, pin, read.used, read.selecting};
    append_bounded(rows, sufficient_);
    if (read.joined && pin.empty()) continue;
    if (read.role == TableRead::Role::counted || (read.role == TableRead::Role::looked_up && most_found_))
      rows.extent = RowRead::Extent::complete;
    const ListedColumn no_rows;
    if (gains_by_held_rows(read, rows)) rows.held = &no_rows;
    append_bounded(rows, least_);
  }
}

bool ReadTags::is_whole_lookup(std::uint64_t rows) const {
  return keys_ && most_found_ == rows && !keys_->lookup.joins_other_rows;
}

std::vector<invalidation::Tag> ReadTags::for_result(std::uint64_t rows, std::string_view reply,
                                                    const protocol::ResultFormat* format) const {
  std::vector<invalidation::Tag> tags;
  if (!keys_) return tags;
  const bool found_all = is_whole_lookup(rows) || (most_found_ == 1 && rows > 0);
  const ShownKeys shown(*keys_, reply, format);
  for (std::size_t place = 0; place < pins_.size(); ++place) {
    const TableRead& read = keys_->reads[place];
    RowRead wanted{read.table, pins_[place], read.used, read.selecting};
    const bool is_found = (read.role == TableRead::Role::looked_up && found_all) ||
                          (read.role == TableRead::Role::counted && counted_ == rows);
    if (is_found) wanted.extent = RowRead::Extent::complete;
    const bool is_left_joined = read.role == TableRead::Role::left_joined;
    std::optional<ListedColumn> joined;
    if (read.joined && wanted.pin.empty() && (is_left_joined || is_found)) joined = shown.list(*read.joined);
    if (joined) wanted.pin = {&*joined, 1};
    if (joined && is_left_joined && read.found_position && shown.is_null_only_with(*read.found_position, *read.joined))
      wanted.extent = RowRead::Extent::complete;
    const std::optional<ListedColumn> held = gains_by_held_rows(read, wanted) ? shown.list(*read.held) : std::nullopt;
    if (held) wanted.held = &*held;
    append_bounded(wanted, tags);
  }
  make_set(tags);
  return tags;
}

std::vector<std::string> row_key_names(const Plan& plan) {
  std::vector<std::string> names;
  if (!plan.row_keys) return names;
  for (const TableRead& read : plan.row_keys->reads) {
    if (read.pins.empty()) continue;
    std::vector<std::string> columns;
    std::ranges::transform(read.pins.front(), std::back_inserter(columns), &ColumnValues::name);
    names.push_back(read.table_name + '(' + boost::join(columns, ", ") + ')');
  }
  make_set(names);
  return names;
}

void write_tags(const Plan& plan, const Values& values, std::span<const ListedColumn> old_values,
                std::vector<invalidation::Tag>& out) {
  if (!plan.row_keys) {
    out.insert(out.end(), plan.table_writes.begin(), plan.table_writes.end());
    return;
  }
  std::size_t room = 4 * invalidation::most_key_values;
  std::vector<ListedColumn> columns;
  for (const TableWrite& write : plan.row_keys->writes) {
    columns.clear();
    for (const ColumnValues& column : write.listed) {
      std::optional<ListedColumn> listed = list_column(column, *plan.row_keys, values);
      if (!listed || listed->values.size() > room) continue;
      room -= listed->values.size();
      columns.push_back(std::move(*listed));
    }
    const std::optional<OldValuesPlan>& asked = plan.row_keys->old_values;
    if (asked && &write == &plan.row_keys->writes[asked->write])
      columns.insert(columns.end(), old_values.begin(), old_values.end());
    invalidation::append_row_change_tags(write.table, write.operation, columns, write.changed, out);
  }
}

}  // namespace cistern::analysis
