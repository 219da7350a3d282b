// Takes out of a feed the commits that Cistern carried. Their sessions have marked them already, and more exactly, and
// a second mark would evict what was read in between. It knows no socket and no clock.
#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "changes/stream.hpp"
#include "policy/backend.hpp"

namespace cistern::changes {

class CommitFilter {
 public:
  // The log may show a commit before its session has heard of it. After this long, it counts as an outside one.
  static constexpr std::chrono::milliseconds longest_doubt{300};

  explicit CommitFilter(const policy::Backend& backend) : backend_(backend) {}

  void add(Commit commit, Clock::time_point now);
  // Appends, in order, those that have to be marked. Returns how many of them Cistern carried but mispredicted.
  std::size_t release(Clock::time_point now, std::vector<Commit>& outside);

  [[nodiscard]] std::size_t size() const { return waiting_.size(); }
  [[nodiscard]] bool holds_any_before(std::uint64_t position) const {
    return !waiting_.empty() && waiting_.front().commit.position <= position;
  }
  // Tables that a carried commit wrote although its analysis did not say so. Each is given once.
  std::vector<std::string> take_surprises() { return std::exchange(surprises_, {}); }

 private:
  struct Waiting {
    Commit commit;
    Clock::time_point arrived;
  };
  enum class Verdict : std::uint8_t { carried, mispredicted, outside, undecided };

  Verdict judge(const Waiting& waiting, Clock::time_point now);
  [[nodiscard]] bool may_be_claimed_soon(const Waiting& waiting) const;

  const policy::Backend& backend_;
  std::deque<Waiting> waiting_;
  std::set<invalidation::TableId> reported_;
  std::vector<std::string> surprises_;
};

}  // namespace cistern::changes
