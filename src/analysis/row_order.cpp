#include "analysis/row_order.hpp"

#include <algorithm>

#include "sql/tree.hpp"

namespace cistern::analysis {
namespace {

bool shows_sort_key(const sql::Output& output, const sql::Expression& item) {
  const sql::Name& shown = output.value.name;
  const sql::Name& key = item.name;
  if (key.qualifier.empty() && output.alias == key.name) return true;
  if (output.value.kind == sql::Expression::Kind::all_columns)
    return output.value.operands.empty() && (shown.qualifier.empty() || shown.qualifier == key.qualifier);
  return output.value.kind == sql::Expression::Kind::column && shown.name == key.name &&
         (shown.qualifier == key.qualifier || shown.qualifier.empty() || key.qualifier.empty());
}

bool is_sorted_by_shown(const sql::Select& select, const sql::Expression& item) {
  if (item.kind == sql::Expression::Kind::number) return true;
  return item.kind == sql::Expression::Kind::column &&
         std::ranges::any_of(select.outputs, [&](const sql::Output& output) { return shows_sort_key(output, item); });
}

// Returns false if the result has none at a known place.
bool add_columns_of(const std::string& table, const sql::Select& select, std::vector<std::size_t>& columns) {
  const std::size_t before = columns.size();
  for (std::size_t place = 0; place < select.outputs.size(); ++place) {
    const sql::Expression& value = select.outputs[place].value;
    if (value.kind == sql::Expression::Kind::all_columns) return false;
    if (value.kind == sql::Expression::Kind::column && value.name.qualifier == table) columns.push_back(place);
  }
  return columns.size() > before;
}

}  // namespace

RowOrder row_order_of(const sql::Query& query) {
  if (query.order.empty()) return {};
  const auto* const select = std::get_if<sql::Select>(&query.body);
  if (select == nullptr) return {RowOrder::Counts::in_whole_rows};
  RowOrder order;
  for (const sql::Expression& item : query.order) {
    if (is_sorted_by_shown(*select, item)) continue;
    const bool names_table = item.kind == sql::Expression::Kind::column && !item.name.qualifier.empty();
    if (!names_table || !add_columns_of(item.name.qualifier, *select, order.columns))
      return {RowOrder::Counts::in_whole_rows};
    order.counts = RowOrder::Counts::in_columns;
  }
  return order;
}

}  // namespace cistern::analysis
