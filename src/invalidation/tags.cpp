#include "invalidation/tags.hpp"

#include <algorithm>
#include <string>

#include "protocol/hash.hpp"

namespace cistern::invalidation {
namespace {

constexpr std::uint32_t first_definition = 8;
constexpr std::uint32_t first_table = 1U << 17U;
constexpr std::uint32_t first_column = first_table + (1U << 16U);
constexpr std::uint32_t first_value = first_column + (1U << 18U);

Tag within(std::uint32_t first, std::uint32_t end, std::uint64_t hashed) {
  return Tag{first + static_cast<std::uint32_t>(hashed % (end - first))};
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

Tag definition_tag(std::string_view schema, std::string_view name) {
  return definition_tag(std::string(schema).append(1, '\0').append(name));
}

std::array<Tag, 2> redefinition_tags(std::string_view schema, std::string_view name) {
  return {definition_tag(schema, name), definition_tag({}, name)};
}

Tag rule_tag(std::string_view name) { return within(first_definition, first_table, protocol::hash(name, 1)); }

Tag digest_tag(std::uint64_t digest) { return within(first_definition, first_table, digest); }

Tag database_tag(std::string_view name) { return within(first_definition, first_table, protocol::hash(name, 2)); }

Tag any_row_tag(TableId table) { return within(first_table, first_column, static_cast<std::uint64_t>(table)); }

Tag column_tag(std::uint64_t hashed) { return within(first_column, first_value, hashed); }

Tag value_tag(std::uint64_t hashed) { return within(first_value, tag_count, hashed); }

bool is_value_tag(Tag tag) { return tag >= Tag{first_value}; }

bool is_finer_than_table(Tag tag) { return tag >= Tag{first_column}; }

}  // namespace cistern::invalidation
