#pragma once

#include <functional>

#include "config/settings.hpp"
#include "net/socket.hpp"

namespace cistern::net {

// Connects to the first of an address's endpoints that answers, within ten seconds.
void dial(asio::io_context& context, const config::Address& address, std::function<void(ErrorCode, Socket)> done);

}  // namespace cistern::net
