#pragma once

#include <optional>
#include <string_view>

#include "policy/refusal.hpp"
#include "policy/verdict.hpp"

namespace cistern::session::mysql {

// For the payload of an error packet that ends a text's first result.
policy::Verdict judge_error(std::string_view payload, const analysis::Plan& plan);
// If the payload is that of a cancel, a timeout or a deadlock.
std::optional<policy::Refusal> read_interruption(std::string_view payload);

}  // namespace cistern::session::mysql
