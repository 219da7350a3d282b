#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "protocol/engine.hpp"

namespace cistern::policy {

using Settings = std::map<std::string, std::string>;

// All that a server fixes at login. Clients can share a connection only if this is equal.
struct Account {
  std::string user;
  std::string database;
  Settings parameters;             // PostgreSQL's other startup parameters, but for application_name.
  std::uint64_t capabilities = 0;  // MySQL: those that the client and Cistern agreed on.
  std::uint8_t collation = 0;      // MySQL.

  auto operator<=>(const Account&) const = default;
};

// As a client with default options would log in.
inline Account plain_account(Engine engine, std::string user, std::string database) {
  constexpr std::uint8_t utf8mb4 = 45;
  if (engine == Engine::postgres) return {std::move(user), std::move(database)};
  return {std::move(user), std::move(database), {}, 1, utf8mb4};
}

// What it takes to put another server connection in a client's state.
struct PortableSession {
  Account account;
  std::shared_ptr<const Settings> settings;  // Null for those of a fresh login.
};

}  // namespace cistern::policy
