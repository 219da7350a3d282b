#pragma once

#include <array>
#include <atomic>
#include <boost/intrusive/list_hook.hpp>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <chrono>
#include <cstdint>
#include <span>
#include <string_view>

#include "invalidation/versions.hpp"

namespace cistern::cache {

// The caller's reading of the clock. Nothing in this folder reads one.
using Instant = std::chrono::steady_clock::time_point;

// From this size, a client reads a reply from its entry, and not from a copy.
inline constexpr std::size_t large_reply = std::size_t{128} << 10U;

// A moment before the snapshot of a read began.
struct SnapshotTime {
  invalidation::Stamp stamp{};
  Instant time;
};

// What a protocol must know of a stored reply to send it again.
struct ReplyFacts {
  std::uint32_t rows = 0;
  std::uint32_t microseconds = 0;                 // That the database took.
  std::array<std::uint32_t, 2> status_offsets{};  // MySQL's status flags; 0 for none.
  std::uint32_t found_rows = 0;                   // MySQL, under SQL_CALC_FOUND_ROWS.
  bool leaves_rows = false;                       // A row limit may have cut it short.
};

// What a read depends on. A rule with `invalidate = false` heeds only the definitions.
struct Dependencies {
  std::span<const invalidation::Tag> definitions;
  std::span<const invalidation::Tag> rows;
};

// A reply with its key and tags. It is immutable, but for the marks that the store keeps on it.
class Entry : public boost::intrusive::list_base_hook<>, public boost::intrusive_ref_counter<Entry> {
 public:
  // The tags, the key and the reply follow the object in one allocation, which spares a hit a miss of the CPU's cache.
  static boost::intrusive_ptr<Entry> make(std::string_view key, std::string_view reply, ReplyFacts facts,
                                          SnapshotTime snapshot, Dependencies dependencies);
  static void* operator new(std::size_t size) = delete;
  static void operator delete(void* memory) { ::operator delete(memory); }

  [[nodiscard]] std::string_view key() const { return {text(), key_size_}; }
  [[nodiscard]] std::string_view reply() const { return {text() + key_size_, reply_size_}; }
  [[nodiscard]] const ReplyFacts& facts() const { return facts_; }
  [[nodiscard]] SnapshotTime snapshot_time() const { return snapshot_time_; }
  [[nodiscard]] Dependencies dependencies() const {
    const std::span tags(first_tag(), tag_count_);
    return {tags.first(definition_count_), tags.subspan(definition_count_)};
  }

  // The memory that it takes, with its share of the store's index.
  [[nodiscard]] std::size_t cost() const;

  // Each is true for one caller only.
  [[nodiscard]] bool claim_renewal() const { return !renewal_claimed_.load() && !renewal_claimed_.exchange(true); }
  [[nodiscard]] bool claim_revalidation() const { return !revalidation_claimed_.exchange(true); }
  [[nodiscard]] bool is_being_revalidated() const { return revalidation_claimed_.load(); }

 private:
  friend class Store;
  friend class FrontCache;

  static constexpr std::uint8_t max_uses = 3;

  Entry(std::size_t key_size, std::size_t reply_size, ReplyFacts facts, SnapshotTime snapshot,
        Dependencies dependencies);

  [[nodiscard]] const invalidation::Tag* first_tag() const {
    return reinterpret_cast<const invalidation::Tag*>(this + 1);
  }
  [[nodiscard]] const char* text() const { return reinterpret_cast<const char*>(first_tag() + tag_count_); }
  // A hot entry is never written to, so its cache line stays shared between threads.
  void note_use() const {
    const std::uint8_t uses = uses_.load(std::memory_order_relaxed);
    if (uses < max_uses) uses_.store(uses + 1, std::memory_order_relaxed);
  }

  ReplyFacts facts_;  // Fills the word that the reference count begins.
  SnapshotTime snapshot_time_;
  std::uint32_t key_size_;
  std::uint32_t reply_size_;
  std::uint32_t tag_count_;
  std::uint32_t definition_count_;
  mutable std::atomic<std::uint8_t> uses_{0};
  std::atomic<bool> evicted_{false};
  mutable std::atomic<bool> renewal_claimed_{false};
  mutable std::atomic<bool> revalidation_claimed_{false};
  bool in_main_queue_ = false;
  bool pinned_ = false;
};

// Whether a write or a schema change has ended since the entry's snapshot. One that is in progress does not count.
bool was_written(const Entry& entry, const invalidation::Versions& versions, bool heeds_rows);

using EntryPtr = boost::intrusive_ptr<const Entry>;

}  // namespace cistern::cache
