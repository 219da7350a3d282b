// A tag names something that a write can change and a read can depend on. It is the index of a slot in `Versions`.
// Two things may share a slot, which costs a miss and never a wrong answer. Definitions, tables and values have
// ranges of their own, so that a busy row never looks like a schema change. Tags are the same in every process.
#pragma once

#include <cstdint>
#include <string_view>

namespace cistern::invalidation {

enum class Tag : std::uint32_t {};

inline constexpr std::uint32_t tag_count = 1U << 20U;

// Every read depends on both. A write of unknown reach marks the first; a schema change of unknown reach, the second.
inline constexpr Tag all_rows{0};
inline constexpr Tag all_definitions{1};
// Always held. It marks an entry from another instance whose rows are known to have been written since.
inline constexpr Tag outdated{2};

// Identifies a table within a backend. `database` is empty on MySQL, where `schema` is the database.
enum class TableId : std::uint64_t {};
TableId table_id(std::string_view database, std::string_view schema, std::string_view name);

// What a bare relation or routine name means, in any schema and in any letter case. Being bare, it also covers a new
// object that hides an old one.
Tag definition_tag(std::string_view name);

// FLUSH CACHE marks these. A read checks those of its own rule and digest, whichever rule stored the entry.
Tag rule_tag(std::string_view name);
Tag digest_tag(std::uint64_t digest);
// Marked when writes to one PostgreSQL database may have passed unseen. On MySQL the name is empty.
Tag database_tag(std::string_view name);

// Every write to a table marks this.
Tag any_row_tag(TableId table);
// A write marks this when it cannot list the values that `column` had and gets in the rows that it changes.
Tag any_value_tag(TableId table, std::string_view column);
// An insert marks this when it cannot list the values of `column`. A read that found all its unique keys ignores it.
Tag inserted_tag(TableId table, std::string_view column);
// `value` is canonical: decimal for integers, 32 lower-case hex digits for UUIDs, and text as it is.
Tag value_tag(TableId table, std::string_view column, std::string_view value);
bool is_value_tag(Tag tag);

}  // namespace cistern::invalidation
