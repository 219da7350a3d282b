#include "invalidation/tags.hpp"

#include <algorithm>
#include <string>

#include "protocol/hash.hpp"

namespace cistern::invalidation {
namespace {

constexpr std::uint32_t first_definition = 3;
constexpr std::uint32_t first_table = 1U << 17U;
constexpr std::uint32_t first_value = 1U << 18U;

Tag within(std::uint32_t first, std::uint32_t end, std::uint64_t hashed) {
  return Tag{first + static_cast<std::uint32_t>(hashed % (end - first))};
}

std::uint64_t column_hash(TableId table, std::string_view column) {
  return protocol::hash(column, static_cast<std::uint64_t>(table));
}

}  // namespace

TableId table_id(std::string_view database, std::string_view schema, std::string_view name) {
  return TableId{protocol::hash(name, protocol::hash(schema, protocol::hash(database)))};
}

Tag definition_tag(std::string_view name) {
  std::string folded(name);
  std::ranges::transform(folded, folded.begin(),
                         [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; });
  return within(first_definition, first_table, protocol::hash(folded));
}

Tag rule_tag(std::string_view name) { return within(first_definition, first_table, protocol::hash(name, 1)); }

Tag digest_tag(std::uint64_t digest) { return within(first_definition, first_table, digest); }

Tag database_tag(std::string_view name) { return within(first_definition, first_table, protocol::hash(name, 2)); }

Tag any_row_tag(TableId table) { return within(first_table, first_value, static_cast<std::uint64_t>(table)); }

Tag any_value_tag(TableId table, std::string_view column) {
  return within(first_table, first_value, column_hash(table, column));
}

Tag inserted_tag(TableId table, std::string_view column) {
  return within(first_table, first_value, protocol::hash("inserted", column_hash(table, column)));
}

Tag value_tag(TableId table, std::string_view column, std::string_view value) {
  return within(first_value, tag_count, protocol::hash(value, column_hash(table, column)));
}

bool is_value_tag(Tag tag) { return tag >= Tag{first_value}; }

}  // namespace cistern::invalidation
