#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace cistern::session::mysql {

// What the server remembers of the last statements, for SHOW WARNINGS, ROW_COUNT() and FOUND_ROWS(), where Cistern's
// own answers have left it behind.
struct Diagnostics {
  // Who answered the client's last statement.
  enum class Last : std::uint8_t { server, local_rows, local_ok };

  // A query that leaves the server as a read would that found so many rows. It counts as sent.
  std::string replay(std::uint64_t rows, bool is_mariadb);
  // A query of Cistern's has read a table and found one row, where FOUND_ROWS() gave `rows` before.
  void displaced(std::uint64_t rows) {
    hit_found_rows = hit_found_rows.value_or(rows);
    server_found_rows = 1;
    server_has_warnings = false;
  }

  bool server_has_warnings = false;                // It may still hold a warning or an error.
  std::optional<std::uint64_t> hit_found_rows;     // Of a hit, if no read has been sent since.
  std::optional<std::uint64_t> server_found_rows;  // Its own, if that is known.
  Last last = Last::server;
  bool row_count_is_zero = false;  // After the last statement that the server answered.
};

}  // namespace cistern::session::mysql
