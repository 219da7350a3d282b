// SQL expressions that say whether the server takes its applications' writes.
#pragma once

#include <string_view>

namespace cistern::catalog {

// A setting of the monitor's own role, or of one database, says nothing of the server.
inline constexpr std::string_view postgres_is_writable =
    "NOT pg_is_in_recovery() AND (current_setting('default_transaction_read_only') = 'off'"
    " OR NOT EXISTS (SELECT FROM pg_settings WHERE name = 'default_transaction_read_only'"
    " AND source IN ('configuration file', 'command line')))";

// An Aurora replica sets only the second.
inline constexpr std::string_view mysql_is_writable = "@@read_only IN ('0', 'OFF') AND NOT @@innodb_read_only";

}  // namespace cistern::catalog
