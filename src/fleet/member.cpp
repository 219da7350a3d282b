#include "fleet/member.hpp"

#include <fmt/format.h>

#include <boost/asio/post.hpp>
#include <charconv>
#include <utility>

#include "fleet/scripts.hpp"

namespace cistern::fleet {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds lock_ttl{2000};
// After this many queries of other instances have failed or been outdated, this instance runs its own.
constexpr int max_waits = 2;

}  // namespace

// A lock in Redis, for as long as the query runs.
class Member::Lock : public std::enable_shared_from_this<Lock> {
 public:
  // What the session holds, on its own thread.
  class Handle final : public policy::FillLock {
   public:
    explicit Handle(std::shared_ptr<Lock> lock) : lock_(std::move(lock)) {}
    ~Handle() override { end("ERROR", nullptr, {}); }
    void settle(cache::EntryPtr entry, policy::Position known) override { end("UNSHARED", std::move(entry), known); }

   private:
    void end(const char* outcome, cache::EntryPtr entry, policy::Position known) {
      if (!lock_) return;
      net::asio::io_context& thread = lock_->member_.thread_;
      net::asio::post(thread, [lock = std::move(lock_), outcome, entry = std::move(entry), known] {
        lock->release(outcome, entry, known);
      });
    }

    std::shared_ptr<Lock> lock_;
  };

  Lock(Member& member, redis::Command keys, std::string token, milliseconds keep)
      : member_(member), keys_(std::move(keys)), token_(std::move(token)), keep_(keep), timer_(member.thread_) {}

  void keep_alive() {
    static const redis::Script script(scripts::extend);
    timer_.expires_after(lock_ttl / 3);
    timer_.async_wait([self = shared_from_this()](net::ErrorCode error) {
      if (error || self->released_) return;
      self->member_.shared_cache_.client.run(script, {self->keys_[1]}, {self->token_, std::to_string(lock_ttl.count())},
                                             [](const redis::Reply&) {});
      self->keep_alive();
    });
  }

 private:
  void release(const char* outcome, const cache::EntryPtr& entry, policy::Position known) {
    static const redis::Script script(scripts::settle);
    released_ = true;
    timer_.cancel();
    const milliseconds left =
        entry ? std::chrono::floor<milliseconds>(entry->snapshot_time().time + keep_ - redis::Clock::now())
              : milliseconds();
    std::string value = left.count() > 0 ? member_.publishable(*entry, known) : std::string();
    if (!value.empty()) outcome = "SUCCESS";
    member_.shared_cache_.client.run(script, keys_, {token_, outcome, std::move(value), std::to_string(left.count())},
                                     [](const redis::Reply&) {});
  }

  Member& member_;
  redis::Command keys_;
  std::string token_;
  milliseconds keep_;
  net::asio::steady_timer timer_;
  bool released_ = false;
};

// One fetch: ask, and if another instance has the lock, subscribe, ask again, and wait for its message.
class Member::PendingFetch : public std::enable_shared_from_this<PendingFetch> {
 public:
  PendingFetch(Member& member, const std::shared_ptr<policy::Fetch>& fetch, Done done)
      : member_(member),
        fetch_(fetch),
        done_(std::move(done)),
        token_(member.token_prefix_ + std::to_string(++member.tokens_)),
        timer_(member.thread_) {
    const std::string name = fmt::format("{{{:016x}}}{:016x}", protocol::hash(fetch->key), fetch->schema_hash);
    keys_ = {member.shared_cache_.prefix + ":entry:" + name, member.shared_cache_.prefix + ":lock:" + name};
  }

  void ask() {
    static const redis::Script script(scripts::claim);
    timer_.cancel();
    if (fetch_.expired()) finish();
    if (!done_) return;
    heard_while_asking_ = std::exchange(asking_, true);
    if (heard_while_asking_) return;
    member_.shared_cache_.client.run(script, keys_, {token_, std::to_string(lock_ttl.count()), refused_},
                                     [self = shared_from_this()](const redis::Reply& reply) {
                                       self->asking_ = false;
                                       self->on_answer(reply);
                                     });
  }

 private:
  void on_answer(const redis::Reply& reply) {
    const std::shared_ptr<policy::Fetch> fetch = done_ ? fetch_.lock() : nullptr;
    if (reply[0].text == "lock") return lead(fetch);
    if (!fetch || reply.failed) return finish();
    if (reply[0].text == "entry") {
      fetch->entry = member_.adopt(reply[1].text, *fetch);
      refused_ = reply[1].text.substr(0, seal_size);
      return fetch->entry || ++refusals_ > max_waits + 1 ? finish() : ask();
    }
    fetch->busy = true;
    if (!fetch->can_wait || waits_ >= max_waits) return finish();
    if (!subscription_) return subscribe();
    if (heard_while_asking_) return ask();
    // The holder may die without publishing anything.
    timer_.expires_after(reply[1].number < 0 ? lock_ttl : std::min(lock_ttl, milliseconds(reply[1].number + 1)));
    timer_.async_wait([self = shared_from_this()](net::ErrorCode error) {
      if (!error) self->ask();
    });
  }

  void subscribe() {
    subscription_ =
        member_.shared_cache_.subscriber.subscribe(keys_[1], [self = shared_from_this()](const redis::Reply& message) {
          if (message.failed || message.text == "UNSHARED") return self->finish();
          if (!message.text.empty()) ++self->waits_;
          self->ask();
        });
    if (!subscription_) finish();
  }

  void lead(const std::shared_ptr<policy::Fetch>& fetch) {
    const auto lock = std::make_shared<Lock>(member_, keys_, token_, fetch ? fetch->keep : milliseconds());
    lock->keep_alive();
    auto fill_lock = std::make_unique<Lock::Handle>(lock);
    subscription_.reset();
    if (!fetch) return finish();
    fetch->fill_lock = std::move(fill_lock);
    // Or the others would take the result for older than this instance's own last write.
    member_.after_own_writes([self = shared_from_this()] { self->finish(); });
  }

  void finish() {
    timer_.cancel();
    subscription_.reset();
    if (done_) std::exchange(done_, {})();
  }

  Member& member_;
  std::weak_ptr<policy::Fetch> fetch_;
  Done done_;
  std::string token_;
  redis::Command keys_;
  std::string refused_;
  std::shared_ptr<redis::Subscriber::Subscription> subscription_;
  net::asio::steady_timer timer_;
  int waits_ = 0;
  int refusals_ = 0;
  bool asking_ = false;
  bool heard_while_asking_ = false;
};

Member::Member(net::asio::io_context& context, redis::Client& client, policy::Backend& backend, const Options& options,
               SharedCache shared_cache)
    : Log(context, client, backend, options),
      thread_(context),
      versions_(backend.versions),
      shared_cache_(std::move(shared_cache)),
      token_prefix_(options.member + ' ' + backend.name + ' ') {}

void Member::fetch(const std::shared_ptr<policy::Fetch>& fetch, Done done) {
  net::asio::post(thread_, [this, wanted = std::weak_ptr(fetch), done = std::move(done)] {
    if (const auto alive = wanted.lock()) std::make_shared<PendingFetch>(*this, alive, done)->ask();
  });
}

std::optional<std::uint64_t> Member::entry_named(std::string_view key, std::string_view prefix) {
  const std::string start = std::string(prefix) + ":entry:{";
  std::uint64_t hashed = 0;
  if (!key.starts_with(start) || std::from_chars(key.begin() + start.size(), key.end(), hashed, 16).ec != std::errc())
    return std::nullopt;
  return hashed;
}

// An entry that is true now gets a stamp of now, and from here on is judged like any other.
boost::intrusive_ptr<cache::Entry> Member::adopt(std::string_view value, const policy::Fetch& fetch) const {
  const invalidation::Stamp stamp = versions_.now();
  std::optional<SharedEntry> shared = decode_entry(value);
  if (!shared || shared->key != fetch.key) return nullptr;
  const cache::SnapshotTime snapshot{stamp, std::min(from_redis_time(shared->snapshot_ms), redis::Clock::now())};
  const bool has_rows =
      unchanged_since(shared->rows, shared->known) && unchanged_since({&invalidation::all_rows, 1}, shared->known);
  if (redis::Clock::now() - snapshot.time >= fetch.ttl || (!has_rows && fetch.heeds_rows) ||
      !unchanged_since(shared->definitions, shared->known) || !unchanged_since(fetch.flushes, shared->known)) {
    return nullptr;
  }
  if (!has_rows) shared->rows = {invalidation::outdated};
  return cache::Entry::make(shared->key, shared->reply, shared->facts, snapshot, {shared->definitions, shared->rows});
}

// A commit whose connection broke is logged before it happens, so only the versions here can tell of it.
std::string Member::publishable(const cache::Entry& entry, policy::Position known) const {
  const auto [definitions, rows] = entry.dependencies();
  const cache::SnapshotTime snapshot = entry.snapshot_time();
  if (!versions_.unchanged_since(definitions, snapshot.stamp) || known.history != position().history) return {};
  SharedEntry shared{known,
                     to_redis_time(snapshot.time),
                     entry.facts(),
                     {definitions.begin(), definitions.end()},
                     {rows.begin(), rows.end()},
                     entry.key(),
                     entry.reply()};
  if (!versions_.unchanged_since(rows, snapshot.stamp) ||
      !versions_.unchanged_since(invalidation::all_rows, snapshot.stamp))
    shared.rows = {invalidation::outdated};
  return encode(shared);
}

}  // namespace cistern::fleet
