#include "admin/registry.hpp"

#include <algorithm>
#include <ranges>

namespace cistern::admin {

const Table* CommandRegistry::find_table(std::string_view name) const {
  const auto found = std::ranges::find(tables, rules::lower_case(name), &Table::name);
  return found == tables.end() ? nullptr : &*found;
}

Columns columns_of(std::string_view list) {
  Columns columns;
  for (const auto range : std::views::split(list, ' ')) {
    const std::string_view word(range.begin(), range.end());
    Column& column = columns.emplace_back();
    column.name = word.substr(0, word.find(':'));
    if (word.ends_with(":i")) column.type = Type::integer;
    if (word.ends_with(":r")) column.type = Type::real;
    if (word.ends_with(":b")) column.type = Type::boolean;
  }
  return columns;
}

}  // namespace cistern::admin
