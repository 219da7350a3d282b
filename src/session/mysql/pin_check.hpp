#pragma once

#include "pool/pins.hpp"
#include "session/mysql/state.hpp"

namespace cistern::session::mysql {

// Asks the server about each temporary table and lock that the session may hold, and releases those that are gone.
// The questions replace the connection's warnings and counts.
void check_pins(SessionState& state, pool::Pins& pins);

}  // namespace cistern::session::mysql
