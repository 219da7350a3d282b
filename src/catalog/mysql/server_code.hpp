// What a MySQL server runs with no client's statement behind it: events, and init_connect.
#pragma once

#include <string>
#include <vector>

#include "catalog/mysql/connection.hpp"
#include "catalog/mysql/grants.hpp"
#include "catalog/schema.hpp"

namespace cistern::catalog::mysql {

struct ServerCode {
  std::vector<Routine> events;          // Each as a procedure, under a name that is too long for a real one.
  std::vector<std::string> statements;  // For `Schema::server_code`.
  bool has_init_connect = false;
  bool has_hidden_events = false;

  bool operator==(const ServerCode&) const = default;
};

ServerCode read_server_code(Connection& connection, const Rights& rights);

}  // namespace cistern::catalog::mysql
