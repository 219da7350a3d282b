#include "session/mysql/diagnostics.hpp"

#include <utility>

namespace cistern::session::mysql {

std::string Diagnostics::replay(std::uint64_t rows, bool is_mariadb) {
  *this = {.server_found_rows = rows, .warned_setting = std::move(warned_setting)};
  return read_finding(rows, is_mariadb);
}

// It reads no stored table, yet clears the warnings.
std::string Diagnostics::read_finding(std::uint64_t rows, bool is_mariadb) {
  // The session's max_join_size must not refuse it.
  std::string query = is_mariadb ? "SET STATEMENT sql_big_selects = 1 FOR SELECT 1 FROM (SELECT 1) t"
                                 : "SELECT /*+ SET_VAR(sql_big_selects = 1) */ 1 FROM (SELECT 1) t";
  for (std::uint64_t reach = 1; reach < rows; reach *= 4)
    query.append(", (SELECT 1 UNION ALL SELECT 1 UNION ALL SELECT 1 UNION ALL SELECT 1) t" + std::to_string(reach));
  return query.append(rows == 0 ? " LIMIT 0" : " LIMIT 1 OFFSET " + std::to_string(rows - 1));
}

}  // namespace cistern::session::mysql
