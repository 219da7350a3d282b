#pragma once

#include <functional>

#include "config/settings.hpp"
#include "net/socket.hpp"

namespace cistern::net {

// Connects to the first of an address's endpoints that answers, within ten seconds.
void dial(asio::io_context& context, const config::Address& address, std::function<void(ErrorCode, Socket)> done);

// Makes a connected socket non-blocking and, if it is TCP, prompt to send and to notice a dead peer. Returns whether it
// is.
bool tune(Socket& socket);

// `HOST:PORT`, or "local" for a Unix socket.
std::string peer_name(Socket& socket);

}  // namespace cistern::net
