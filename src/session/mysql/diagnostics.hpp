#pragma once

#include <cstdint>
#include <optional>

#include "pool/internal_queries.hpp"

namespace cistern::session::mysql {

// What the server remembers of the last statements, for SHOW WARNINGS, ROW_COUNT() and FOUND_ROWS(), where hits have
// left it behind.
struct Diagnostics {
  // A query that leaves the server as a read would that found so many rows. It counts as sent.
  pool::InternalQuery replay(std::uint64_t rows);

  bool server_has_warnings = false;             // It may still hold a warning or an error.
  std::optional<std::uint64_t> hit_found_rows;  // Of a hit, if no read has been sent since.
  bool last_was_hit = false;
};

}  // namespace cistern::session::mysql
