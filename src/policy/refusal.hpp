#pragma once

#include <cstdint>
#include <string>

namespace cistern::policy {

// An error of Cistern's own or of the server's, to be passed on in the client's protocol.
struct Refusal {
  enum class Kind : std::uint8_t {
    temporary,  // As when the server cannot be reached.
    busy,       // The server or the pool has no connection to spare.
    permanent,  // The server will not accept this login.
  };

  std::string sql_state;
  std::uint16_t code = 0;  // MySQL.
  std::string message;
  Kind kind = Kind::temporary;

  static Refusal unreachable(const std::string& cause) {
    return {"08006", 1158, "Cistern: cannot reach the database: " + cause};
  }
  static Refusal of_login(const std::string& cause) { return {"28000", 1045, "Cistern: " + cause, Kind::permanent}; }
};

}  // namespace cistern::policy
