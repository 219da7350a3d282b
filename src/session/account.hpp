// With `--users`, Cistern checks a client's login itself, and logs in to the server on its own.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "session/probe.hpp"

namespace cistern::session {

// What it takes to open a server connection for a client that has proved who it is.
struct Account {
  std::string user;
  std::string secret;  // Never logged.
  std::string database;
  std::vector<std::pair<std::string, std::string>> parameters;  // PostgreSQL's other startup parameters.
  std::uint64_t capabilities = 0;                               // MySQL: those that the client and Cistern agreed on.
  std::uint8_t collation = 0;                                   // MySQL.

  bool operator==(const Account&) const = default;
};

// What the server said when it accepted such a login.
struct Welcome {
  Flavour flavour = Flavour::postgres;
  std::uint64_t server_connection = 0;
  std::string cancel_key;                                       // PostgreSQL's BackendKeyData.
  std::vector<std::pair<std::string, std::string>> parameters;  // PostgreSQL's ParameterStatus messages.
  std::uint16_t status = 0;                                     // MySQL.
};

// Or why it did not, to be passed on in the client's protocol.
struct Refusal {
  std::string sql_state;
  std::uint16_t code = 0;  // MySQL.
  std::string message;
};

}  // namespace cistern::session
