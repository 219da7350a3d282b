// Why a digest's reads were not found in the cache.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <vector>

#include "invalidation/versions.hpp"

namespace cistern::stats {

enum class MissCause : std::uint8_t {
  first_seen,
  expired,
  dropped,  // For room.
  evicted,  // By a write.
  flushed,  // By FLUSH CACHE, a schema change, or writes that may have passed unseen.
};

struct Miss {
  MissCause cause = MissCause::first_seen;
  invalidation::Writer writer = invalidation::Writer::unknown;
};

struct Refills {
  std::uint64_t calls = 0;
  std::uint64_t unchanged = 0;  // They brought the rows that the old entry had.
  std::uint64_t microseconds = 0;

  Refills& operator+=(const Refills& other);
};

struct Misses {
  struct ByWriter {
    invalidation::Writer writer;
    Refills refills;
  };
  static constexpr std::size_t max_writers = 8;

  std::array<Refills, 5> by_cause{};
  std::vector<ByWriter> by_writer;
  std::chrono::milliseconds expired_after{};  // The TTL at the last expiry.

  const Refills& operator[](MissCause cause) const { return by_cause.at(static_cast<std::size_t>(cause)); }
  [[nodiscard]] std::uint64_t unchanged() const;
  void add(Miss miss, const Refills& refills);
  Misses& operator+=(const Misses& other);

 private:
  void add_writer(const ByWriter& added);
};

}  // namespace cistern::stats
