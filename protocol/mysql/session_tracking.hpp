// What an OK packet says about changes to the session, if the login asked for that.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/mysql/packets.hpp"

namespace cistern::protocol::mysql {

// The new value of a system variable, if the packet reports one.
std::optional<std::string_view> tracked_variable(std::string_view payload, const Ending& ending, std::string_view name);

// The payload as a client gets it that has not asked for tracking.
std::string without_tracking(std::string_view payload, const Ending& ending);

}  // namespace cistern::protocol::mysql
