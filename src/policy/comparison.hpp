// Compares the database's answer with the entry that the key had. That shows whether an eviction was needless, and
// whether an answer has changed with no write to explain it.
#pragma once

#include <optional>
#include <string_view>

#include "policy/backend.hpp"
#include "policy/statement.hpp"
#include "protocol/result_rows.hpp"

namespace cistern::policy {

class Comparison {
 public:
  // Whose read it is, and when its snapshot began.
  struct Read {
    std::shared_ptr<const Planned> planned;
    std::shared_ptr<const State> state;
    std::weak_ptr<const catalog::Published> catalog;
    invalidation::Stamp snapshot{};
    std::vector<invalidation::Tag> tags;  // Enough for any result. Needed only if `snapshot` precedes the entry's.
    protocol::ResultFormat format;
    bool is_volatile = false;
  };

  // `entry` is null if there was none. `miss` is absent if it would have been served.
  Comparison(Read read, std::shared_ptr<stats::DigestCounts> counts, cache::EntryPtr entry,
             std::optional<stats::Miss> miss)
      : read_(std::move(read)), counts_(std::move(counts)), entry_(std::move(entry)), miss_(miss) {}

  [[nodiscard]] const protocol::ResultFormat& format() const { return read_.format; }
  // On the thread that has the counts.
  void finish(Backend& backend, std::string_view reply, const cache::ReplyFacts& facts, cache::Instant now);
  // Drops the entry of a verified read, for which the database gave another answer or none.
  void doubt_entry(Backend& backend) const;

 private:
  [[nodiscard]] stats::Difference difference(std::string_view reply, const cache::ReplyFacts& facts) const;
  void report(Backend& backend, stats::Difference difference, cache::Instant now);

  Read read_;
  std::shared_ptr<stats::DigestCounts> counts_;
  cache::EntryPtr entry_;
  std::optional<stats::Miss> miss_;
};

}  // namespace cistern::policy
