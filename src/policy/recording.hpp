#pragma once

#include <string>
#include <utility>
#include <vector>

#include "policy/reply_copy.hpp"
#include "policy/state_graph.hpp"

namespace cistern::policy {

// The first reply to a statement that Cistern can answer itself from then on.
class Recording final : public ReplyCopy {
 public:
  static constexpr std::size_t max_size = std::size_t{64} << 10U;

  // The reply holds while `definitions` are unchanged since `sent`.
  Recording(std::string key, cache::SnapshotTime sent, std::vector<invalidation::Tag> definitions)
      : key_(std::move(key)), sent_(sent), definitions_(std::move(definitions)) {}

  void append(std::string_view bytes) override {
    reply_.size() + bytes.size() > max_size ? refuse(analysis::Reason::result_too_large) : void(reply_.append(bytes));
  }
  void refuse(analysis::Reason reason) override { refusal_ = reason; }
  void add_report(std::string_view message) { reports_.append(message); }

  // Once the statement has succeeded. Gives the path that it has led to, or zero.
  Fingerprint store(Memo<KnownReply>& replies, const invalidation::Versions& versions, cache::Instant now) {
    if (!running() || !is_same_epoch(versions, sent_.stamp)) return {};
    const Fingerprint path = fingerprint_of(key_);
    const cache::EntryPtr entry = cache::Entry::make({}, reply_, facts_, sent_, {definitions_, {}});
    replies.put(key_, {entry, reports_, path}, entry->cost() + reports_.size(), now);
    return path;
  }

 private:
  std::string key_;
  cache::SnapshotTime sent_;
  std::vector<invalidation::Tag> definitions_;
  std::string reports_;
};

}  // namespace cistern::policy
