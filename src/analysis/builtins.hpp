#pragma once

#include <cstdint>
#include <string_view>

#include "protocol/engine.hpp"

namespace cistern::analysis {

enum class Builtin : std::uint8_t {
  unlisted,
  pure,         // Depends only on its arguments and on connection state that is in the key.
  changing,     // The clock or randomness.
  connection,   // Reads other state of the connection or the server.
  side_effect,  // Does something, but to no table that can be cached.
  runs_sql,
};

// Each takes a name in lower case.
Builtin classify_function(Engine engine, std::string_view name);
// For a word that needs no brackets, such as CURRENT_DATE.
Builtin classify_keyword(Engine engine, std::string_view word);
// PostgreSQL's, which change under VACUUM and row locks.
bool is_system_column(std::string_view name);
// A PostgreSQL type whose values are read and printed through the system catalogs.
bool looks_up_names(std::string_view type);
// Gives one value for each row: it is no aggregate, and returns no set.
bool is_scalar_function(std::string_view name);

}  // namespace cistern::analysis
