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
  bool is_mariadb = false;
  std::string payload;  // As the client should get it.
};
std::optional<Greeting> restrict_greeting(std::string_view payload);

struct Login {
  bool asks_for_tls = false;
  std::uint64_t capabilities = 0;  // Those in force.
  std::string user;
  std::string database;
  std::string payload;  // As the server should get it.
};
std::optional<Login> restrict_login(std::string_view payload, std::uint64_t offered);

struct ChangeUser {
  std::string_view user;
  std::string_view database;
};
std::optional<ChangeUser> decode_change_user(std::string_view payload, std::uint64_t capabilities);

}  // namespace cistern::protocol::mysql
