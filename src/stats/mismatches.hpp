// The answers that differed from their entries with no write to explain it. Thread-safe, and holds no literal.
#pragma once

#include <map>
#include <mutex>

#include "stats/counts.hpp"

namespace cistern::stats {

enum class Difference : std::uint8_t { none, order, rows };
enum class FoundBy : std::uint8_t { verify, expiry };

struct Mismatch {
  DigestKey key;
  FoundBy found_by = FoundBy::verify;
  Difference difference = Difference::rows;
  std::string digest_text;
  std::string tables;
  std::uint64_t calls = 1;
  cache::Instant last_seen;
};

class Mismatches {
 public:
  // Past this many, the one that was seen longest ago is forgotten.
  static constexpr std::size_t max_listed = 1000;

  void add(Mismatch mismatch);
  [[nodiscard]] std::vector<Mismatch> list() const;
  [[nodiscard]] std::uint64_t total(FoundBy found_by) const;
  // The totals stay.
  void reset();

 private:
  mutable std::mutex mutex_;
  std::map<std::tuple<DigestKey, FoundBy, Difference>, Mismatch> listed_;
  std::array<std::uint64_t, 2> totals_{};
};

}  // namespace cistern::stats
