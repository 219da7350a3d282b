// The client's side of a login to MySQL, for a connection of Cistern's own.
#pragma once

#include "pool/server_exchange.hpp"
#include "protocol/mysql/client_login.hpp"
#include "protocol/mysql/handshake.hpp"

namespace cistern::pool::mysql {

// Also what the server knows of a connection that is being opened.
struct Login {
  ServerExchange& exchange;
  const Account& account;
  const Secret& secret;
  protocol::mysql::PluginSwitch method;
  std::uint64_t capabilities = 0;

  // The first packet's payload, or that of COM_CHANGE_USER.
  [[nodiscard]] std::string request(std::string (*encode)(const protocol::mysql::LoginRequest&)) const;
};

// From the greeting to the server's verdict.
Task handshake(Login& login, protocol::mysql::Greeting& greeting);
// From the request to the verdict.
Task authenticate(Login& login);

std::size_t one_packet(std::string_view input);
// Gives the payload, or throws the error that the packet is.
std::string_view checked(const std::string& packet);

}  // namespace cistern::pool::mysql
