// Every function throws `rules::Mistake`, whose message never holds a password.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"

namespace cistern::config {

// SCHEME://USER:PASSWORD@HOST:PORT,HOST:PORT/PATH?KEY=VALUE, with its parts decoded.
struct Url {
  std::string user;
  std::string password;
  std::vector<Address> hosts;  // At least one, whose name may be empty.
  std::string path;            // Without its first slash.
  std::vector<std::pair<std::string, std::string>> options;
};

// In lower case.
std::string scheme_of(std::string_view text);
Url parse_url(std::string_view text, std::uint16_t default_port, std::span<const std::string_view> known_options);
std::uint16_t parse_port(std::string_view text);

}  // namespace cistern::config
