#pragma once

#include <string>

#include "policy/refresh.hpp"
#include "protocol/engine.hpp"

namespace cistern::session {

// What a client would have sent for this read.
std::string to_messages(const policy::RefreshRequest& request, Engine engine);

}  // namespace cistern::session
