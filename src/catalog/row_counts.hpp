#pragma once

#include <cstdint>
#include <string>

#include "catalog/schema.hpp"
#include "config/settings.hpp"

namespace cistern::catalog {

// The server's estimate, read over a connection of its own. Throws `Failure`.
std::uint64_t estimate_rows(const config::Backend& backend, const std::string& database, const Name& table);

}  // namespace cistern::catalog
