#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace cistern::policy {

// Each probe gives these columns, then more settings that fix meaning, then those that only shape results, then the
// server's identity, and last the settings that were asked for by name.
struct ProbeColumn {
  enum : std::uint8_t {
    isolation,
    idle_timeout,
    idle_in_transaction_timeout,
    statement_timeout,
    harmless,
    temporaries,
    // From here on the columns are part of the key.
    uncacheable,
    database,
    search_path,
    encoding,
    syntax_mode,
    count,
  };
};

// The current role comes after them.
inline constexpr std::size_t postgres_meaning_columns = 9;

// From `encoding` on. MariaDB fixes the first three when it prepares a statement, and MySQL may fix any variable.
inline constexpr std::array<std::string_view, 7> prepare_variables{
    "character_set_client",    "sql_mode",           "collation_connection", "time_zone", "lc_time_names",
    "div_precision_increment", "default_week_format"};
inline constexpr std::size_t mariadb_prepare_variables = 3;

}  // namespace cistern::policy
