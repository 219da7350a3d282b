#include "analysis/shown_keys.hpp"

#include <boost/container/flat_set.hpp>

#include "analysis/key_values.hpp"

namespace cistern::analysis {

std::optional<invalidation::ListedColumn> ShownKeys::list(const ShownKey& key) const {
  boost::container::flat_set<invalidation::KeyValue> values;
  const bool is_read = holds_for_each_row([&](Row row) {
    const Parameter& field = row[key.position];
    if (field.kind == Parameter::Kind::null) return !key.may_be_null;
    const std::optional<invalidation::KeyValue> value = shown_value(key.form, keys_.syntax, field);
    if (value) values.insert(*value);
    return value && values.size() <= invalidation::most_key_values;
  });
  if (!is_read) return std::nullopt;
  return invalidation::ListedColumn{invalidation::column_id(key.name), {values.begin(), values.end()}};
}

bool ShownKeys::is_null_only_with(std::size_t position, const ShownKey& key) const {
  return holds_for_each_row([&](Row row) {
    return row[position].kind != Parameter::Kind::null || row[key.position].kind == Parameter::Kind::null;
  });
}

bool ShownKeys::holds_for_each_row(const std::function<bool(Row)>& test) const {
  return format_ != nullptr && protocol::for_each_row(reply_, *format_, [&](Row row) {
           return row.size() == keys_.result_columns && test(row);
         });
}

}  // namespace cistern::analysis
