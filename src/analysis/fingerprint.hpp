#pragma once

#include <span>
#include <string>

#include "catalog/schema.hpp"

namespace cistern::analysis {

// Equal in every process that sees the same run of the same server, and the same definitions of these bare names.
std::uint64_t fingerprint(const catalog::Schema& schema, std::span<const std::string> names);

}  // namespace cistern::analysis
