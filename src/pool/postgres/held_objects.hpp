// Asks PostgreSQL whether a session still holds what has pinned its connection.
#pragma once

#include <span>
#include <string>

#include "analysis/pin_reasons.hpp"

namespace cistern::pool::postgres {

std::string held_objects_query(analysis::PinReasons reasons);
// Takes its row, in binary form. None is released if the query failed.
analysis::PinReasons read_released(std::span<const std::string> row);
// The schema outlives its tables and every reset, and current_schemas() shows it.
bool has_temporary_schema(std::span<const std::string> row);

}  // namespace cistern::pool::postgres
