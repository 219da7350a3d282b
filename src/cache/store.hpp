// The entries of all backends, within a byte budget. Whether an entry is still true is for the reader to check.
//
// The budget also covers reservations, and evicted entries that clients are still reading.
//
// Eviction is S3-FIFO. A new entry joins a small queue, and moves to the main one only if it is read there or was
// evicted lately, so a scan cannot push out what is in use.
//
// Locks: `queue_mutex_` is taken before a shard's. A look-up takes only the shard's, and a `FrontCache` spares it that.
#pragma once

#include <array>
#include <atomic>
#include <boost/intrusive/list.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "cache/entry.hpp"
#include "protocol/hash.hpp"

namespace cistern::cache {

struct Key {
  explicit Key(std::string_view key_bytes) : bytes(key_bytes), hashed(protocol::hash(key_bytes)) {}

  std::string_view bytes;
  std::uint64_t hashed;
};

class Store {
 public:
  struct Usage {
    std::size_t bytes = 0;
    std::size_t entries = 0;
    std::uint64_t evictions = 0;
    std::size_t pinned_bytes = 0;  // Not part of `bytes`.
    std::uint64_t pins_refused = 0;
  };

  // Keeps an entry from eviction until it has expired or been invalidated.
  struct Pin {
    Instant until;
    const invalidation::Versions* versions = nullptr;
    bool heeds_rows = true;
  };

  enum class Departure : std::uint8_t { unknown, for_room, flushed, mismatched };

  Store(std::size_t budget, std::size_t max_entry, std::size_t pin_budget = 0);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  // The most bytes of key and reply that one entry may have.
  [[nodiscard]] std::size_t max_entry() const { return max_entry_; }

  [[nodiscard]] EntryPtr find(const Key& key) const;
  // Replaces the entry of the same key, unless that one is younger.
  // A pin that has no room is counted, and its entry is stored like any other.
  void insert(const boost::intrusive_ptr<Entry>& entry, const std::optional<Pin>& pin = {});
  // Takes `Key::hashed`.
  void erase(std::uint64_t hashed, Departure why = Departure::flushed);
  void clear();
  [[nodiscard]] Usage usage() const;
  // Why the key's entry was dropped. A later departure may take the place of that record.
  [[nodiscard]] Departure departure(const Key& key) const;

  // Memory for a reply that is still arriving, or that its client has yet to read. Entries are evicted for it.
  class Reservation {
   public:
    explicit Reservation(Store& store) : store_(store) {}
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation() { shrink_to(0); }

    [[nodiscard]] bool grow_to(std::size_t bytes);
    void shrink_to(std::size_t bytes) {
      if (bytes < bytes_) store_.reserved_ -= std::exchange(bytes_, bytes) - bytes;
    }

   private:
    Store& store_;
    std::size_t bytes_ = 0;
  };

 private:
  friend class FrontCache;

  using Owned = boost::intrusive_ptr<Entry>;
  struct ByKey {
    using is_transparent = void;
    using is_avalanching = void;
    std::size_t operator()(const Key& key) const { return key.hashed; }
    std::size_t operator()(const Owned& entry) const { return protocol::hash(entry->key()); }
    std::size_t operator()(std::uint64_t hashed) const { return hashed; }
    bool operator()(std::uint64_t hashed, const Owned& entry) const { return hashed == protocol::hash(entry->key()); }
    bool operator()(const Key& key, const Owned& entry) const { return key.bytes == entry->key(); }
    bool operator()(const Owned& left, const Owned& right) const { return left->key() == right->key(); }
  };
  struct alignas(64) Shard {
    mutable std::mutex mutex;
    boost::unordered_flat_set<Owned, ByKey, ByKey> entries;
  };
  struct Queue {
    boost::intrusive::list<Entry> entries;
    std::size_t bytes = 0;
  };

  static constexpr std::size_t shard_count = 64;
  static std::size_t shard_of(std::uint64_t hashed) { return (hashed >> 32U) % shard_count; }

  [[nodiscard]] Owned find_owned(const Key& key) const;
  void enqueue(Entry& entry, bool in_main);
  void dequeue(Entry& entry);
  void retire(Entry& entry, Departure why = Departure::unknown);
  void evict_one();
  bool reserve(std::size_t bytes);
  void evict_until_room_for(std::size_t bytes);
  void forget_unread() const;
  bool has_room_to_pin(const Entry& entry);
  std::uint32_t& ghost(const Key& key) { return ghosts_[key.hashed % ghosts_.size()]; }
  [[nodiscard]] std::atomic_ref<std::uint32_t> departure_slot(const Key& key) const {
    return std::atomic_ref(departures_.get()[key.hashed % departure_count_]);
  }

  std::size_t budget_;
  std::size_t max_entry_;
  std::array<Shard, shard_count> shards_;
  mutable std::mutex queue_mutex_;
  Queue small_;
  Queue main_;
  std::size_t pin_budget_;
  std::size_t pinned_bytes_ = 0;
  std::uint64_t pins_refused_ = 0;
  boost::unordered_flat_map<Entry*, Pin> pins_;
  Instant pins_swept_;
  std::vector<std::uint32_t> ghosts_;  // Part of the hash of keys that left the small queue unread.
  // Part of a key's hash, with its `Departure` in the low bits. From calloc, so that it costs no memory until used.
  std::size_t departure_count_;
  std::unique_ptr<std::uint32_t, decltype(&std::free)> departures_;
  std::uint64_t evictions_ = 0;
  std::atomic<std::uint64_t> retirements_{0};
  std::atomic<std::size_t> reserved_{0};
  // Large entries that have been evicted, and that clients are still reading.
  mutable std::vector<Owned> being_read_;
  mutable std::atomic<std::size_t> bytes_being_read_{0};
};

// One thread's references to the entries that it read last, so that a hit writes to no shared memory.
class FrontCache {
 public:
  explicit FrontCache(const Store& store) : store_(store), slots_(slot_count) {}

  // The result lives until the next call.
  const Entry* find(const Key& key) {
    EntryPtr& slot = slots_[key.hashed % slot_count];
    if (!slot || slot->evicted_.load() || slot->key() != key.bytes) {
      EntryPtr found = store_.find(key);
      if (!found) return nullptr;
      // In a slot it would outlast its eviction.
      if (found->reply().size() >= large_reply) {
        found->note_use();
        return (last_large_ = std::move(found)).get();
      }
      slot = std::move(found);
    }
    slot->note_use();
    return slot.get();
  }

  // Lets go of what the store has dropped.
  void sweep();

 private:
  static constexpr std::size_t slot_count = 32'768;

  const Store& store_;
  std::vector<EntryPtr> slots_;
  EntryPtr last_large_;
  std::uint64_t swept_retirements_ = 0;
};

}  // namespace cistern::cache
