// Addresses and backend URLs. Each parser throws `rules::Mistake`, whose message never holds a password.
#pragma once

#include <filesystem>
#include <string_view>

#include "config/settings.hpp"

namespace cistern::config {

// `HOST:PORT`, `[IPV6]:PORT`, or a Unix socket's path, which has a slash and is relative to `base`.
Address parse_address(std::string_view text, const std::filesystem::path& base = {});

// Sets the engine, the server and the monitor's login. A Unix socket's `path` names the socket, not its directory.
void parse_backend_url(std::string_view text, Backend& backend);

Redis parse_redis_url(std::string_view text);

}  // namespace cistern::config
