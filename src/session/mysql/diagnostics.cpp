#include "session/mysql/diagnostics.hpp"

namespace cistern::session::mysql {

// It reads no stored table, yet clears the warnings.
pool::InternalQuery Diagnostics::replay(std::uint64_t rows) {
  *this = {};
  std::string query = "SELECT 1 FROM (SELECT 1) t";
  for (std::uint64_t reach = 1; reach < rows; reach *= 4)
    query.append(", (SELECT 1 UNION ALL SELECT 1 UNION ALL SELECT 1 UNION ALL SELECT 1) t" + std::to_string(reach));
  return {.text = query.append(rows == 0 ? " LIMIT 0" : " LIMIT 1 OFFSET " + std::to_string(rows - 1))};
}

}  // namespace cistern::session::mysql
