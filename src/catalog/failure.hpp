#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace cistern::catalog {

// What the monitor's connections throw. The text never holds a password.
class Failure : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    unreachable,  // Also a broken connection, a deadline and a stop.
    login,
    missing_database,
    closed_database,  // It exists, but does not let the monitor in.
    pooler,           // The URL leads to one.
    no_room,          // The server has no WAL sender or slot to spare.
    denied,           // This and the next two leave the connection usable.
    statement,
    lock_timeout,
  };

  Failure(Kind kind, const std::string& text) : std::runtime_error(text), kind_(kind) {}

  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace cistern::catalog
