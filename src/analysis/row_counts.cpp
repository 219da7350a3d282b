#include "analysis/row_counts.hpp"

#include <charconv>

#include "analysis/key_values.hpp"
#include "analysis/questions.hpp"

namespace cistern::analysis {
namespace {

constexpr std::size_t count_limit = invalidation::most_key_values + 1;

}  // namespace

std::optional<std::string> row_count_query(const Plan& plan, const Values& values) {
  const RowKeys& keys = *plan.row_keys;
  if (!keys.count) return std::nullopt;
  const auto found = key_values(keys.count->key, keys.syntax, values);
  if (!found || found->empty()) return std::nullopt;
  return ask_for_count(keys.count->table, keys.count->key, *found, count_limit, keys.syntax.engine);
}

std::uint64_t read_row_count(std::span<const std::string> row) {
  if (row.size() != 2) return UINT64_MAX;
  const std::string_view field = row.back();
  std::uint64_t count = count_limit;
  const bool is_read = std::from_chars(field.begin(), field.end(), count).ptr == field.end();
  return is_read && count < count_limit ? count : UINT64_MAX;
}

}  // namespace cistern::analysis
