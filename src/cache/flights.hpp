// The reads that are on their way to the database, so that others with the same key can wait for them. Thread-safe.
//
// A reader joins only a flight that nothing has outdated. It may then take the result whatever happens later: every
// write that the result may lack began after the reader did. So nobody waits behind one fill after another.
#pragma once

#include <array>
#include <atomic>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <variant>
#include <vector>

#include "cache/store.hpp"

namespace cistern::cache {

// Asks a waiter to look again. Any thread may call it, more than once, also after the waiter has gone.
using Waker = std::function<void()>;

class Flight {
 public:
  enum class Outcome : std::uint8_t {
    running,
    answered,
    unshareable,  // The reply cannot be given to another client, so each must ask for itself.
    failed,       // Another leader may do better.
  };

  Flight(const Key& key, SnapshotTime snapshot) : key_(key.bytes), hashed_(key.hashed), snapshot_time_(snapshot) {}

  [[nodiscard]] Outcome outcome() const { return outcome_.load(); }
  // Once the outcome is `answered`.
  [[nodiscard]] const EntryPtr& entry() const { return entry_; }
  [[nodiscard]] bool was_joined() const { return was_joined_.load(); }
  [[nodiscard]] std::string_view key() const { return key_; }
  [[nodiscard]] SnapshotTime snapshot_time() const { return snapshot_time_; }

 private:
  friend class Flights;

  std::string key_;
  std::uint64_t hashed_;
  SnapshotTime snapshot_time_;
  std::vector<Waker> waiters_;  // Under the lock of `Flights`.
  EntryPtr entry_;
  std::atomic<Outcome> outcome_{Outcome::running};
  std::atomic<bool> was_joined_{false};
};

class Flights;

// The duty to run a flight's query. Destroying it frees the waiters.
class Permit {
 public:
  Permit(Flights& flights, std::shared_ptr<Flight> flight) : flights_(&flights), flight_(std::move(flight)) {}
  Permit(Permit&&) noexcept = default;
  Permit& operator=(Permit&&) = delete;
  ~Permit() { finish(Flight::Outcome::failed); }

  [[nodiscard]] const Flight& flight() const { return *flight_; }
  // Only the first call counts.
  void finish(Flight::Outcome outcome, EntryPtr entry = {});

 private:
  Flights* flights_;
  std::shared_ptr<Flight> flight_;
};

class Flights {
 public:
  struct Busy {};  // A flight is under way, and the caller would not wait.
  using Admission = std::variant<Permit, std::shared_ptr<const Flight>, Busy>;

  // Joins the key's flight if `is_current` accepts its snapshot time, or else starts one. `waker` is null for a caller
  // that cannot wait. A key whose last reply was unshareable makes no queue.
  Admission admit(const Key& key, SnapshotTime snapshot, const std::function<bool(SnapshotTime)>& is_current,
                  const Waker* waker);

 private:
  friend class Permit;

  void finish(Flight& flight, Flight::Outcome outcome, EntryPtr entry);
  std::uint64_t& unshareable(std::uint64_t hashed) { return unshareable_[hashed % unshareable_.size()]; }

  std::mutex mutex_;
  boost::unordered_flat_map<std::uint64_t, std::shared_ptr<Flight>> running_;  // By the hash of the key.
  std::array<std::uint64_t, 4096> unshareable_{};                              // Hashes of keys.
};

}  // namespace cistern::cache
