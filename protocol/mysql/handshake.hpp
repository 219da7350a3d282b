// The first packet of each side. Both are relayed with the capabilities that Cistern cannot follow taken out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cistern::protocol::mysql {

struct Greeting {
  std::uint32_t connection_id = 0;
  std::uint64_t capabilities = 0;
  std::uint8_t collation = 0;
  std::uint16_t status = 0;
  bool is_mariadb = false;
  bool offers_tls = false;
  std::string version;
  std::string nonce;
  std::string plugin;
  std::string payload;  // As the client should get it.
};
// `with_tls`: whether Cistern itself offers TLS, or asks the server for it.
std::optional<Greeting> restrict_greeting(std::string_view payload, bool with_tls = false);

struct Login {
  bool asks_for_tls = false;
  std::uint64_t capabilities = 0;  // Those in force.
  std::string user;
  std::string proof;
  std::string database;
  std::string payload;  // As the server should get it.
};
// `added` are capabilities for the server's leg alone, from the lower half.
std::optional<Login> restrict_login(std::string_view payload, std::uint64_t offered, std::uint64_t added = 0);

struct ChangeUser {
  std::string_view user;
  std::string_view proof;
  std::string_view database;
  std::uint8_t collation = 0;
  std::string_view plugin;
};
std::optional<ChangeUser> decode_change_user(std::string_view payload, std::uint64_t capabilities);

}  // namespace cistern::protocol::mysql
