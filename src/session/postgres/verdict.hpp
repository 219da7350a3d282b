#pragma once

#include <string_view>

#include "policy/verdict.hpp"

namespace cistern::session::postgres {

// For the body of an ErrorResponse to the first statement of a text.
policy::Verdict judge_error(std::string_view body);

}  // namespace cistern::session::postgres
