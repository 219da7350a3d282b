#pragma once

#include <atomic>
#include <cstdlib>
#include <memory>
#include <optional>

#include "cache/entry.hpp"

namespace cistern::stats {

// When each read without a rule would have been stored, had it had one. Thread-safe; a race blurs only advice.
class SimulatedCache {
 public:
  [[nodiscard]] std::optional<cache::SnapshotTime> find(std::uint64_t key) const {
    if (word(key, 0).load() != key) return std::nullopt;
    return cache::SnapshotTime{invalidation::Stamp{word(key, 1).load()},
                               cache::Instant(cache::Instant::duration(word(key, 2).load()))};
  }

  void insert(std::uint64_t key, cache::SnapshotTime snapshot) {
    word(key, 0) = key;
    word(key, 1) = static_cast<std::uint64_t>(snapshot.stamp);
    word(key, 2) = snapshot.time.time_since_epoch().count();
  }

 private:
  static constexpr std::size_t slot_count = std::size_t{1} << 18U;
  static constexpr std::size_t slot_words = 3;

  [[nodiscard]] std::atomic_ref<std::uint64_t> word(std::uint64_t key, std::size_t index) const {
    return std::atomic_ref(words_.get()[((key % slot_count) * slot_words) + index]);
  }

  // From calloc, so that slots cost no memory until they are written.
  std::unique_ptr<std::uint64_t, decltype(&std::free)> words_{
      static_cast<std::uint64_t*>(std::calloc(slot_count * slot_words, sizeof(std::uint64_t))), std::free};
};

}  // namespace cistern::stats
