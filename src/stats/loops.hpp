#pragma once

#include <array>
#include <memory>

#include "stats/counts.hpp"

namespace cistern::stats {

// Watches one session for N+1 loops: a result, and then one query with other values for nearly each of its rows.
class LoopWatch {
 public:
  static constexpr std::uint64_t least_rows = 5;

  // `key` tells executions with different values apart.
  void saw(const std::shared_ptr<DigestCounts>& read, std::uint64_t key, std::uint64_t rows) {
    if (parents_ || rows >= least_rows) follow(read, key, rows);
  }

 private:
  struct Child {
    std::uint64_t digest = 0;
    std::uint64_t key = 0;
    std::uint64_t runs = 0;
  };
  struct Parent {
    std::shared_ptr<DigestCounts> counts;
    std::uint64_t rows = 0;
    std::array<Child, 4> children{};
  };

  void follow(const std::shared_ptr<DigestCounts>& read, std::uint64_t key, std::uint64_t rows);
  static void count_child(Parent& parent, std::uint64_t digest, std::uint64_t key);

  std::unique_ptr<std::array<Parent, 4>> parents_;  // The newest first.
};

}  // namespace cistern::stats
