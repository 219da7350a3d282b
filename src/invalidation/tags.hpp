// A tag names something that a write can change and a read can depend on. It is the index of a slot in `Versions`.
// Two things may share a slot, which costs a miss and never a wrong answer. Definitions, tables, columns and values
// have ranges of their own, so that a busy row never looks like a schema change. Tags are the same in every process.
#pragma once

#include <array>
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
// Marked when a login or a setting may lead to another state. No entry depends on it, but sessions read theirs again.
inline constexpr Tag session_states{3};
// Marked when a foreign key is added, which TRUNCATE ... CASCADE follows.
inline constexpr Tag foreign_keys{4};
// Marked beside an object's name when a statement that uses it may now run other code, such as a trigger or a default.
inline constexpr Tag new_code{5};

// Identifies a table within a backend. `database` is empty on MySQL, where `schema` is the database.
enum class TableId : std::uint64_t {};
TableId table_id(std::string_view database, std::string_view schema, std::string_view name);

// What the name of a relation, a routine or a type means, in any letter case. A statement rests on the bare name, and
// on the name in each schema where the server could look for it, so that a new object that hides an old one is covered
// too. An empty `schema` stands for a search that could look in any.
Tag definition_tag(std::string_view name);
Tag definition_tag(std::string_view schema, std::string_view name);
// What a change to one schema's object marks. A change whose schema is not known marks the bare name.
std::array<Tag, 2> redefinition_tags(std::string_view schema, std::string_view name);

// FLUSH CACHE marks these. A read checks those of its own rule and digest, whichever rule stored the entry.
Tag rule_tag(std::string_view name);
Tag digest_tag(std::uint64_t digest);
// Marked when writes to one PostgreSQL database may have passed unseen. On MySQL the name is empty.
Tag database_tag(std::string_view name);

// Every write to a table marks this.
Tag any_row_tag(TableId table);
// The finer tags of row_change.hpp, by their hash. The first is for rows that are not named by a value.
Tag column_tag(std::uint64_t hashed);
Tag value_tag(std::uint64_t hashed);
bool is_finer_than_table(Tag tag);
bool is_value_tag(Tag tag);

}  // namespace cistern::invalidation
