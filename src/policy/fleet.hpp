// The other instances, as a backend's sessions see them. Every member is safe from any thread, and none blocks on I/O.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/entry.hpp"
#include "catalog/source.hpp"

namespace cistern::policy {

// A place in the fleet's log. A history ends when Redis may have lost part of it.
struct Position {
  std::uint64_t history = 0;
  std::uint64_t index = 0;
};

// A commit or a flush.
struct Notice {
  std::vector<invalidation::Tag> tags;
  std::vector<invalidation::Tag> rests_on;  // If one is redefined after `known`, it may reach further than its tags.
  Position known;
  std::vector<invalidation::Tag> redefines;
  std::optional<invalidation::SchemaChange> change;
  std::string database;
  std::optional<std::uint64_t> server_connection;  // It broke, and the commit may come until it has left the server.
  std::uint64_t commit_id = 0;                     // By which the change feed will show it, if that is known.
};

// The duty to run a key's query for the whole fleet. Destroying it tells those who wait that the query failed.
class FillLock {
 public:
  FillLock() = default;
  FillLock(const FillLock&) = delete;
  FillLock& operator=(const FillLock&) = delete;
  virtual ~FillLock() = default;

  // The entry's snapshot began after `known` was applied here. Null means that the reply cannot be shared.
  virtual void settle(cache::EntryPtr entry, Position known) = 0;
};

// While it lives, the other members hold the tags of a commit that is about to be sent.
class Intent {
 public:
  Intent() = default;
  Intent(const Intent&) = delete;
  Intent& operator=(const Intent&) = delete;
  virtual ~Intent() = default;
};

// While it lives, this instance keeps a lease on some tags. If it is slow or dies, the others hold just those.
class LeaseUse {
 public:
  LeaseUse() = default;
  LeaseUse(const LeaseUse&) = delete;
  LeaseUse& operator=(const LeaseUse&) = delete;
  virtual ~LeaseUse() = default;

  // Returns false if the tags may be written now. Otherwise it calls `done` when they may.
  virtual bool await_grant(std::function<void()> done) = 0;
};

// One whose heartbeat is overdue.
struct SilentMember {
  std::string name;
  std::int64_t heartbeat = 0;

  bool operator==(const SilentMember&) const = default;
};

// A look-up in the shared cache.
struct Fetch {
  std::string key;
  std::uint64_t schema_hash = 0;
  std::array<invalidation::Tag, 3> flushes{};  // As in `Planned`.
  std::chrono::milliseconds ttl{};             // The greatest age to accept.
  std::chrono::milliseconds keep{};            // How long a new entry is of use.
  bool heeds_rows = true;
  bool can_wait = false;  // For another instance's query.

  // The answer is one of these, or neither when the caller is on its own.
  boost::intrusive_ptr<cache::Entry> entry;  // With a snapshot time of this instance's.
  std::unique_ptr<FillLock> fill_lock;
  bool busy = false;  // Another instance is running the query.
};

// Each `Done` is called once, on any thread.
class Fleet {
 public:
  using Done = std::function<void()>;

  // `lag` is zero in strict mode.
  explicit Fleet(std::chrono::milliseconds lag) : lag_(lag) {}
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;
  virtual ~Fleet() = default;

  [[nodiscard]] bool strict() const { return lag_.count() == 0; }
  // Whether this instance's versions show all that a read which arrived then must see.
  [[nodiscard]] bool is_current_for(cache::Instant arrival) const { return has_heard_until(arrival - lag_); }
  // The same with no allowance for lag.
  [[nodiscard]] bool has_heard_until(cache::Instant time) const {
    if (!was_asked_.load(std::memory_order_relaxed)) was_asked_ = true;
    return as_of_.load() >= time;
  }
  // Whether a read would find it current, at the latest after a short wait.
  [[nodiscard]] virtual bool is_well() const = 0;
  // Equal for members that hear of each other's writes. It changes when one is given up, and is zero while this one is
  // cut off.
  [[nodiscard]] std::uint64_t epoch() const { return epoch_; }
  // If it may soon, returns true, and calls `done` when it does or has given up.
  virtual bool await_current(cache::Instant arrival, Done done) = 0;

  [[nodiscard]] virtual Position position() const = 0;
  // Call while the notice's tags are still held here.
  virtual void announce(Notice notice) = 0;
  // This instance takes no older entry with these tags from the shared cache. The others are not disturbed.
  virtual void distrust_shared(const std::vector<invalidation::Tag>& tags) = 0;
  // This instance has announced every row change that the database had made by then.
  virtual void announce_followed(const std::string& database, cache::Instant as_of) = 0;
  // This instance has the duty to follow the database's changes, and cannot.
  virtual void announce_no_feed(const std::string& database) = 0;
  // After `done`, the commit may be sent.
  virtual std::unique_ptr<Intent> intend(Notice notice, Done done) = 0;
  virtual std::unique_ptr<LeaseUse> lease(std::vector<invalidation::Tag> tags) = 0;

  [[nodiscard]] virtual const std::string& member_name() const = 0;
  [[nodiscard]] virtual std::vector<SilentMember> silent_members() const = 0;
  // `listener` is called when there is a new one, and may be null.
  virtual void on_silence(Done listener) = 0;
  // The database has since shown that it is not there either, so it can begin no further write.
  virtual void report_dead(SilentMember member) = 0;

  // It is given up if the caller lets go of `fetch`, whose answer may be read only after `done`.
  virtual void fetch(const std::shared_ptr<Fetch>& fetch, Done done) = 0;

 protected:
  // Whether anybody has needed it to be current since the last call.
  bool was_asked() { return was_asked_.exchange(false); }
  void advance(cache::Instant as_of) { as_of_ = std::max(as_of_.load(), as_of); }
  void set_epoch(std::uint64_t epoch) { epoch_ = epoch; }
  [[nodiscard]] std::chrono::milliseconds lag() const { return lag_; }

 private:
  const std::chrono::milliseconds lag_;
  std::atomic<cache::Instant> as_of_{};
  mutable std::atomic<bool> was_asked_{false};
  std::atomic<std::uint64_t> epoch_{0};
};

}  // namespace cistern::policy
