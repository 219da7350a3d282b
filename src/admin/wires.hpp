// The console in each protocol. Each function returns, or throws `Hangup`, when the conversation is over.
#pragma once

#include <string>

#include "admin/channel.hpp"
#include "admin/console.hpp"

namespace cistern::admin {

void converse_postgres(Channel& channel, ConsoleState& console_state);
void converse_mysql(Channel& channel, ConsoleState& console_state);

// The prepared statements and open portals of one connection.
inline constexpr std::size_t max_prepared = 256;
inline constexpr std::size_t max_portals = 4;

}  // namespace cistern::admin
