#pragma once

#include <cstdint>
#include <string>

#include "catalog/mysql/connection.hpp"

namespace cistern::catalog::mysql {

// The global values that a login copies into its session, and then keeps.
class SessionDefaults {
 public:
  SessionDefaults() = default;
  // Asks which variables those are.
  explicit SessionDefaults(Connection& connection);

  [[nodiscard]] std::uint64_t read_hash(Connection& connection) const;

 private:
  std::string query_ = "SELECT 0";
};

}  // namespace cistern::catalog::mysql
