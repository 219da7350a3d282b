#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace cistern::catalog {

// Whether it is known that no read's answer depends on this MySQL session variable. A limit on time can only make a
// read fail, and the transaction's own are followed by themselves.
inline bool is_harmless_variable(std::string_view name) {
  using namespace std::string_view_literals;
  constexpr std::array names{"autocommit"sv,       "foreign_key_checks"sv, "identity"sv,           "insert_id"sv,
                             "last_insert_id"sv,   "max_execution_time"sv, "max_statement_time"sv, "sql_log_bin"sv,
                             "sql_safe_updates"sv, "unique_checks"sv};
  constexpr std::array families{"auto_increment_"sv, "binlog_"sv,      "gtid_"sv, "log_slow_"sv,
                                "session_track_"sv,  "transaction_"sv, "tx_"sv};
  return std::ranges::count(names, name) > 0 || name.ends_with("_timeout") ||
         std::ranges::any_of(families, [&](std::string_view start) { return name.starts_with(start); });
}

}  // namespace cistern::catalog
