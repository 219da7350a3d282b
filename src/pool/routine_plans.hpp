#pragma once

#include <cstdint>
#include <optional>

namespace cistern::pool {

// Who made the plans that a pooled connection keeps inside routines, and under which settings.
class RoutinePlans {
 public:
  // Before a client runs a routine. `meaning` is absent if no old plan is known to suit it. Returns true if the
  // connection's plans must be discarded first. A client's own stay, as they would on a connection of its own.
  bool use(std::uint64_t client, std::optional<std::uint64_t> meaning) {
    const bool suits = meaning && meaning == meaning_;
    const bool has_others = makers_ == Makers::several || (makers_ == Makers::one && maker_ != client);
    if (makers_ == Makers::none || (has_others && !suits)) {
      *this = RoutinePlans(client, meaning);
      return has_others;
    }
    if (has_others) makers_ = Makers::several;
    if (!suits) meaning_.reset();
    return false;
  }

  RoutinePlans() = default;

 private:
  enum class Makers : std::uint8_t { none, one, several };

  RoutinePlans(std::uint64_t client, std::optional<std::uint64_t> meaning)
      : makers_(Makers::one), maker_(client), meaning_(meaning) {}

  Makers makers_ = Makers::none;
  std::uint64_t maker_ = 0;
  std::optional<std::uint64_t> meaning_;
};

}  // namespace cistern::pool
