#include "catalog/mysql/defaults.hpp"

#include "catalog/failure.hpp"
#include "catalog/names.hpp"

namespace cistern::catalog::mysql {

SessionDefaults::SessionDefaults(Connection& connection) {
  const char* const names =
      connection.is_mariadb()
          ? "SELECT VARIABLE_NAME FROM information_schema.SYSTEM_VARIABLES WHERE VARIABLE_SCOPE = 'SESSION' ORDER BY 1"
          : "SELECT VARIABLE_NAME FROM performance_schema.global_variables WHERE VARIABLE_NAME IN "
            "(SELECT VARIABLE_NAME FROM performance_schema.variables_by_thread) ORDER BY 1";
  try {
    for (const Row& row : connection.query(names)) {
      const std::string name = folded(row.text(0));
      // Some of those move with every transaction.
      if (!name.starts_with("gtid_")) query_ += ", @@GLOBAL." + name;
    }
  } catch (const Failure& failure) {
    // An account that cannot read these cannot read grants either, and caches nothing.
    if (failure.kind() != Failure::Kind::denied) throw;
  }
}

std::uint64_t SessionDefaults::read_hash(Connection& connection) const { return hash_rows(connection.query(query_)); }

}  // namespace cistern::catalog::mysql
