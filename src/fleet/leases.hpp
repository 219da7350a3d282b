// The tags that this member may write, and which of them Redis knows. It has no lock, socket or clock.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "cache/entry.hpp"

namespace cistern::fleet {

class Leases {
 public:
  using Tags = std::span<const invalidation::Tag>;

  // A tag stays leased for so long after its last use, so that steady writes wait for no call.
  static constexpr std::chrono::seconds linger{2};
  static constexpr std::size_t max_tags = 4096;

  void begin_use(Tags tags);
  void end_use(Tags tags, cache::Instant now);
  [[nodiscard]] bool are_granted(Tags tags) const;
  [[nodiscard]] bool empty() const { return leases_.empty(); }

  // All that Redis is to have, if that differs from what it has.
  std::optional<std::vector<invalidation::Tag>> take_change(cache::Instant now);
  // Redis has taken that.
  void confirm();
  // Redis may have none of them.
  void forget();

 private:
  enum class Stage : std::uint8_t { wanted, sent, granted };
  struct Lease {
    Stage stage = Stage::wanted;
    std::size_t uses = 0;
    cache::Instant last_use;
  };

  std::map<invalidation::Tag, Lease> leases_;
  bool has_changed_ = true;
};

}  // namespace cistern::fleet
