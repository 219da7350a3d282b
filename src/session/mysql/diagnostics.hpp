#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace cistern::session::mysql {

inline constexpr std::string_view found_rows_query = "SELECT CAST(FOUND_ROWS() AS BINARY) LIMIT 1";

// What the server remembers of the last statements, for SHOW WARNINGS, ROW_COUNT() and FOUND_ROWS(), where Cistern's
// own answers have left it behind.
struct Diagnostics {
  // Who answered the client's last statement.
  enum class Last : std::uint8_t { server, local_rows, local_ok };
  // What FOUND_ROWS() gives on the server, where Cistern does not have the number.
  enum class Unknown : std::uint8_t {
    unrelated,  // A query of Cistern's or another client may have left it.
    unread,     // The client's own statement has left it.
  };
  using Count = std::variant<Unknown, std::uint64_t>;

  // A query that leaves the server as a read would that found so many rows.
  static std::string read_finding(std::uint64_t rows, bool is_mariadb);
  // The same, and it counts as sent.
  std::string replay(std::uint64_t rows, bool is_mariadb);
  // A statement that only sets ROW_COUNT() to zero. MySQL runs DO as a read, which would set FOUND_ROWS().
  static std::string empty_statement(bool is_mariadb) { return is_mariadb ? "DO 0" : "SET @cistern = @cistern"; }
  [[nodiscard]] bool server_gives(Count count) const { return server_found_rows == count; }
  // Whether only the server knows the client's count.
  [[nodiscard]] bool count_is_unread() const { return !found_rows && server_gives(Unknown::unread); }
  // Before a query of Cistern's replaces the server's count.
  void keep_known_count() {
    if (const auto* rows = std::get_if<std::uint64_t>(&server_found_rows)) found_rows = found_rows.value_or(*rows);
  }

  bool server_has_warnings = false;  // It may still hold a warning or an error.
  std::optional<std::uint64_t>
      found_rows;  // The client's, if a hit or a query of Cistern's has left the server behind.
  Count server_found_rows = Unknown::unrelated;
  Last last = Last::server;
  bool row_count_is_zero = false;  // After the last statement that the server answered.
  std::string warned_setting;      // The client's last statement, if Cistern answered it with a count of warnings.
};

}  // namespace cistern::session::mysql
