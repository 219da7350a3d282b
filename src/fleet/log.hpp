// One backend's place in the fleet. A single call, one at a time, carries its writes, its lease, its heartbeat and its
// reading of the log. The members of `policy::Fleet` are safe from any thread, and all others are for the fleet's own.
#pragma once

#include <deque>
#include <mutex>

#include "fleet/leases.hpp"
#include "fleet/ledger.hpp"
#include "policy/backend.hpp"
#include "redis/client.hpp"

namespace cistern::fleet {

class Log : public policy::Fleet {
 public:
  struct Options {
    std::string space;  // What its keys start with.
    std::string member;
    std::chrono::milliseconds lag;
  };

  Log(net::asio::io_context& context, redis::Client& client, policy::Backend& backend, Options options);

  bool await_current(cache::Instant arrival, Done done) override;
  [[nodiscard]] policy::Position position() const override;
  void announce(policy::Notice notice) override;
  void distrust_shared(const std::vector<invalidation::Tag>& tags) override;
  void announce_followed(const std::string& database, cache::Instant as_of) override;
  void announce_no_feed(const std::string& database) override;
  std::unique_ptr<policy::Intent> intend(policy::Notice notice, Done done) override;
  std::unique_ptr<policy::LeaseUse> lease(std::vector<invalidation::Tag> tags) override;
  [[nodiscard]] bool is_well() const override;
  [[nodiscard]] const std::string& member_name() const override { return options_.member; }
  [[nodiscard]] std::vector<policy::SilentMember> silent_members() const override;
  void on_silence(Done listener) override;
  void report_dead(policy::SilentMember member) override;

  // Each calls `done` when it has succeeded or failed once.
  void join(Done done);
  void leave(Done done);
  // Calls `done` once the writes that were acknowledged here so far have been logged, or could not be.
  void after_own_writes(Done done);

  // Whether no write that this instance has heard of, or made, has marked these after `known`.
  [[nodiscard]] bool unchanged_since(std::span<const invalidation::Tag> tags, policy::Position known) const;
  // Both round down, so that nothing looks newer than it is.
  [[nodiscard]] std::int64_t to_redis_time(cache::Instant instant) const;
  [[nodiscard]] cache::Instant from_redis_time(std::int64_t time) const;

  [[nodiscard]] std::string key(std::string_view name) const { return options_.space + std::string(name); }
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  class OpenIntent;
  class OpenLease;

  enum class Phase : std::uint8_t { new_, broken, joining, member };

  struct Outgoing {
    Record record;
    Done logged;
  };
  struct Waiter {
    cache::Instant arrival;
    Done done;
  };
  struct Writer {
    std::vector<invalidation::Tag> tags;
    cache::Instant since;
    Done done;
  };
  // What a call carries beside its records.
  struct Extras {
    std::string lease = "none";
    policy::SilentMember dead;
  };

  [[nodiscard]] bool may_write(Leases::Tags tags, cache::Instant now) const;
  void enqueue(Outgoing outgoing);
  void request_sync();
  void sync();
  Extras take_batch();
  void return_batch(Phase next);
  void on_reply(const redis::Reply& reply);
  void catch_up(const redis::Reply& reply, cache::Instant now);
  void on_failure(const std::string& cause);
  void apply(const redis::Reply& records);
  void apply_feed_state(const Record& record);
  void wake();
  [[nodiscard]] std::chrono::milliseconds pace(cache::Instant now);

  net::asio::io_context& context_;
  redis::Client& client_;
  const Options options_;
  policy::Backend& backend_;
  Ledger ledger_;
  net::asio::steady_timer timer_;
  Phase phase_ = Phase::new_;
  bool syncing_ = false;
  bool leaving_ = false;
  std::vector<Outgoing> batch_;
  std::vector<Done> after_this_;
  std::vector<Done> after_next_;
  std::vector<Done> after_joining_;
  std::vector<Done> logged_;  // Of intents that are in the log, and whose writes must still wait.
  std::string error_;
  cache::Instant sent_;
  cache::Instant last_heartbeat_;
  cache::Instant last_asked_;
  std::int64_t heard_ = 0;  // By Redis's clock: every write from before is applied or held.
  // Redis's clock showed `time` between the two instants.
  struct {
    std::int64_t time = 0;
    cache::Instant asked;
    cache::Instant answered;
  } clock_;

  mutable std::mutex mutex_;
  policy::Position position_;
  std::deque<Outgoing> queue_;
  std::size_t queued_tags_ = 0;
  bool overflowed_ = false;
  std::map<std::uint64_t, policy::Notice> intents_;
  std::uint64_t last_intent_ = 0;
  std::vector<Waiter> waiters_;
  Leases leases_;
  std::vector<Writer> writers_;      // That wait for a lease.
  cache::Instant confirmed_;         // The last heartbeat that is known to have arrived.
  cache::Instant old_promise_ends_;  // Readers of an earlier history may rely on its heartbeat there until then.
  std::vector<policy::SilentMember> silent_;
  std::vector<policy::SilentMember> dead_;
  Done on_silence_;
  bool requested_ = false;
  bool hopeful_ = false;  // That it will soon be current.
  bool alone_ = true;     // No other member relies on hearing of its writes first.
};

}  // namespace cistern::fleet
