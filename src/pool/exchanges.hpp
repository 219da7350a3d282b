#pragma once

#include <string_view>

#include "pool/pooled_connection.hpp"
#include "pool/server_exchange.hpp"

namespace cistern::pool {

// Each protocol's conversations. Their arguments must outlive them.
struct Exchanges {
  // Comes first on every connection, also one for a relayed login.
  Task (*open)(ServerExchange&);
  Task (*log_in)(ServerExchange&, const Secret&, PooledConnection&, LoginResult&);
  // Whether `restore` can give the connection these settings, and otherwise just what a new login has.
  bool (*can_restore)(const PooledConnection&, const Settings* wanted);
  Task (*restore)(ServerExchange&, const Secret&, PooledConnection&, const Settings* wanted);
  // On a connection of its own. `target` is a copy.
  Task (*cancel)(ServerExchange&, const Secret&, PooledConnection& target);
  std::string_view goodbye;
};

extern const Exchanges postgres_exchanges;
extern const Exchanges mysql_exchanges;
inline const Exchanges& exchanges_of(Engine engine) {
  return engine == Engine::postgres ? postgres_exchanges : mysql_exchanges;
}

// What any login to a MySQL server shows.
struct ServerInfo {
  std::string version;
  std::uint64_t capabilities = 0;
  std::uint8_t collation = 0;
  std::uint16_t status = 0;
  std::uint64_t max_connect_errors = 0;
  bool is_mariadb = false;
  bool is_private = false;  // Cistern reaches it by TLS or a Unix socket.
};
// It fills in what the greeting shows even if the login fails.
Task read_server_info(ServerExchange& exchange, const Account& account, const Secret& secret, ServerInfo& info);

}  // namespace cistern::pool
