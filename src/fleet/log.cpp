#include "fleet/log.hpp"

#include <spdlog/spdlog.h>

#include <boost/asio/post.hpp>
#include <charconv>
#include <utility>

#include "fleet/scripts.hpp"
#include "protocol/bytes.hpp"
#include "protocol/crypto.hpp"

namespace cistern::fleet {
namespace {

using Kind = Record::Kind;
using std::chrono::milliseconds;

// A strict reader relies on a member for this long after its heartbeat, so one that cannot log a write waits that out.
constexpr milliseconds strict_lease{500};
// A read waits out a lag of this much more than is allowed, rather than send a stampede to the database.
constexpr milliseconds hiccup{250};
constexpr milliseconds retry_pause{25};
constexpr std::size_t max_queued_tags = 200'000;

std::uint64_t to_number(std::string_view text) {
  std::uint64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

std::size_t weight(const policy::Notice& notice) {
  return 20 + notice.tags.size() + notice.rests_on.size() + notice.redefines.size();
}

void call_all(const std::vector<Log::Done>& calls) {
  for (const Log::Done& call : calls) call();
}

}  // namespace

Log::Log(net::asio::io_context& context, redis::Client& client, policy::Backend& backend, Options options)
    : Fleet(options.lag),
      context_(context),
      client_(client),
      options_(std::move(options)),
      backend_(backend),
      ledger_(options_.member, backend.versions, backend.catalog),
      timer_(context) {}

bool Log::await_current(cache::Instant arrival, Done done) {
  const std::scoped_lock lock(mutex_);
  if (!hopeful_) return false;
  waiters_.push_back({arrival, std::move(done)});
  request_sync();
  return true;
}

policy::Position Log::position() const {
  const std::scoped_lock lock(mutex_);
  return position_;
}

void Log::announce(policy::Notice notice) {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t id = notice.commit_id;
  enqueue({{Kind::commit, options_.member, id, std::move(notice)}});
}

void Log::announce_followed(const std::string& database, cache::Instant as_of) {
  net::asio::post(context_, [this, database, as_of] {
    const std::scoped_lock lock(mutex_);
    if (phase_ == Phase::member)
      enqueue({{Kind::followed,
                options_.member,
                static_cast<std::uint64_t>(to_redis_time(as_of)),
                {.database = database}}});
  });
}

void Log::announce_no_feed(const std::string& database) {
  const std::scoped_lock lock(mutex_);
  if (!alone_) enqueue({{Kind::followed, options_.member, 0, {.database = database}}});
}

class Log::OpenIntent final : public policy::Intent {
 public:
  OpenIntent(Log& log, std::uint64_t id) : log_(log), id_(id) {}
  ~OpenIntent() override {
    const std::scoped_lock lock(log_.mutex_);
    log_.intents_.erase(id_);
    log_.enqueue({{Kind::release, log_.options_.member, id_}});
  }

 private:
  Log& log_;
  std::uint64_t id_;
};

std::unique_ptr<policy::Intent> Log::intend(policy::Notice notice, Done done) {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t id = ++last_intent_;
  intents_.emplace(id, notice);
  alone_ ? done() : enqueue({{Kind::intent, options_.member, id, std::move(notice)}, std::move(done)});
  return std::make_unique<OpenIntent>(*this, id);
}

void Log::join(Done done) {
  after_joining_.push_back(std::move(done));
  sync();
}

void Log::leave(Done done) {
  leaving_ = true;
  after_joining_.push_back(std::move(done));
  sync();
}

void Log::after_own_writes(Done done) {
  std::unique_lock lock(mutex_);
  const bool queued = !queue_.empty();
  lock.unlock();
  if (phase_ != Phase::member || (!queued && batch_.empty())) return done();
  (queued ? after_next_ : after_this_).push_back(std::move(done));
}

bool Log::unchanged_since(std::span<const invalidation::Tag> tags, policy::Position known) const {
  const auto marks = [&](const Outgoing& outgoing) {
    const policy::Notice& notice = outgoing.record.notice;
    return std::ranges::find_first_of(notice.tags, tags) != notice.tags.end() ||
           std::ranges::find_first_of(notice.redefines, tags) != notice.redefines.end();
  };
  if (phase_ != Phase::member || !ledger_.unchanged_since(tags, known) || std::ranges::any_of(batch_, marks))
    return false;
  const std::scoped_lock lock(mutex_);
  return !overflowed_ && std::ranges::none_of(queue_, marks);
}

std::int64_t Log::to_redis_time(cache::Instant instant) const {
  return clock_.time + std::chrono::floor<milliseconds>(instant - clock_.answered).count();
}

cache::Instant Log::from_redis_time(std::int64_t time) const {
  return clock_.asked + milliseconds(time - clock_.time - 1);
}

// The caller holds the lock.
void Log::enqueue(Outgoing outgoing) {
  queued_tags_ += weight(outgoing.record.notice);
  overflowed_ = overflowed_ || queued_tags_ > max_queued_tags;
  if (!overflowed_ || outgoing.logged) queue_.push_back(std::move(outgoing));
  if (!alone_) request_sync();
}

// The caller holds the lock.
void Log::request_sync() {
  if (!std::exchange(requested_, true)) net::asio::post(context_, [this] { sync(); });
}

void Log::sync() {
  static const redis::Script script(scripts::sync);
  if (std::exchange(syncing_, true)) return;
  // Whatever was acknowledged before this instant is in the queue.
  sent_ = redis::Clock::now();
  take_batch();
  constexpr std::array phases{"new", "broken", "joining", "member"};
  const bool leaves = leaving_ && phase_ == Phase::member;
  const policy::Position position = ledger_.position();
  const std::uint64_t fresh = phase_ == Phase::member ? position.history + sent_.time_since_epoch().count()
                                                      : protocol::Reader(protocol::random_bytes(8)).big_endian(8);
  redis::Command arguments{options_.member,
                           std::to_string(to_redis_time(sent_)),
                           std::to_string(position.history),
                           std::to_string(position.index),
                           leaves ? "leaving" : phases.at(static_cast<std::size_t>(phase_)),
                           std::to_string(fresh)};
  for (const Outgoing& outgoing : batch_) arguments.push_back(encode(outgoing.record));
  client_.run(script, {key("state"), key("log"), key("members")}, std::move(arguments),
              [this, leaves](const redis::Reply& reply) {
                reply.failed ? on_failure(reply.text) : on_reply(reply);
                if (reply.failed || leaves || (phase_ == Phase::member && !leaving_))
                  call_all(std::exchange(after_joining_, {}));
                if (leaving_ && after_joining_.empty()) return;
                syncing_ = false;
                wake();
              });
}

void Log::take_batch() {
  std::ranges::move(std::exchange(after_next_, {}), std::back_inserter(after_this_));
  const std::scoped_lock lock(mutex_);
  requested_ = false;
  if (phase_ != Phase::joining && phase_ != Phase::member) return;
  alone_ = false;
  last_heartbeat_ = sent_;
  const bool lost = std::exchange(overflowed_, false);
  std::ranges::move(std::exchange(queue_, {}), std::back_inserter(batch_));
  queued_tags_ = 0;
  if (lost) batch_.push_back({{Kind::lost, options_.member}});
  if (!lost && phase_ != Phase::joining) return;
  for (const auto& [id, notice] : intents_) batch_.push_back({{Kind::intent, options_.member, id, notice}});
}

// A record does no harm if it is logged twice.
void Log::return_batch() {
  const std::scoped_lock lock(mutex_);
  for (; !batch_.empty(); batch_.pop_back()) {
    queued_tags_ += weight(batch_.back().record.notice);
    queue_.push_front(std::move(batch_.back()));
  }
  hopeful_ = false;
}

void Log::on_reply(const redis::Reply& reply) {
  const cache::Instant now = redis::Clock::now();
  clock_ = {reply[1].number, sent_, now};
  if (reply.items.size() == 2) {
    const policy::Position start{to_number(reply[0].text)};
    if (phase_ == Phase::member) {
      spdlog::warn("Redis has lost the fleet's log, or this member; joining again");
      old_lease_ends_ = last_heartbeat_ + strict_lease;
    }
    ledger_.restart(start, ledger_.position().history != 0);
    phase_ = Phase::joining;
    return return_batch();
  }
  if (std::exchange(phase_, Phase::member) != Phase::member) spdlog::info("joined the fleet as {}", options_.member);
  error_.clear();
  std::vector<Outgoing> batch = std::exchange(batch_, {});
  apply(reply[5]);
  for (std::uint64_t index = reply[4].number - batch.size(); const Outgoing& outgoing : batch) {
    ++index;
    if (outgoing.record.kind == Kind::commit) ledger_.note(outgoing.record.notice, index);
    if (outgoing.logged) logged_.push_back(outgoing.logged);
  }
  // Until then a reader may still be on an old master, and rely on the heartbeat there.
  if (reply[2].number != 0 && now >= old_lease_ends_) call_all(std::exchange(logged_, {}));

  // Before the time advances: a member that has been given up may go on writing.
  set_epoch(protocol::hash(reply[0].text, reply[6].number) | 1U);
  const bool caught_up = std::cmp_equal(ledger_.position().index, reply[3].number);
  const milliseconds age(std::max<std::int64_t>(0, reply[1].number - reply[2].number) + 1);
  if (caught_up && !strict()) advance(sent_ - age);
  if (caught_up && strict() && age < strict_lease) advance(sent_);
  const std::scoped_lock lock(mutex_);
  position_ = ledger_.position();
  hopeful_ = age < (strict() ? strict_lease : lag() + hiccup) && now - sent_ < hiccup * 2;
  requested_ = requested_ || !caught_up;
}

void Log::on_failure(const std::string& cause) {
  if (std::exchange(error_, cause).empty()) spdlog::warn("cannot use Redis, so reads go to the database: {:?}", cause);
  if (phase_ == Phase::member) old_lease_ends_ = last_heartbeat_ + strict_lease;
  // Redis may come back without its last records, and only those who saw it go can know.
  if (phase_ != Phase::new_) phase_ = Phase::broken;
  return_batch();
}

void Log::apply(const redis::Reply& records) {
  for (const redis::Reply& record : records.items) {
    const std::uint64_t index = to_number(record[0].text);
    const policy::Position position = ledger_.position();
    if (index != position.index + 1) ledger_.restart({position.history, index - 1}, position.index != 0);
    const std::string& field = record[1][0].text;
    if (field == "start") {
      ledger_.apply({Kind::release});
    } else if (field == "gone") {
      ledger_.apply({Kind::gone, record[1][1].text});
    } else {
      Record decoded = decode_record(record[1][1].text);
      ledger_.apply(decoded);
      if (decoded.member == options_.member) continue;
      if (decoded.kind == Kind::commit) {
        decoded.notice.commit_id = decoded.intent;
        backend_.carried.add(decoded.notice);
      }
      if (decoded.kind == Kind::followed) apply_feed_state(decoded);
    }
  }
}

void Log::apply_feed_state(const Record& record) {
  const auto published = backend_.catalog.peek(record.notice.database);
  if (!published || backend_.feed == config::FeedMode::off) return;
  if (record.intent == 0) {
    backend_.give_up_feed(record.notice.database, published->freshness());
  } else if (record.intent <= static_cast<std::uint64_t>(clock_.time)) {
    published->freshness().followed(from_redis_time(static_cast<std::int64_t>(record.intent)));
  }
}

// Ends the waits that can end, and arranges the next call.
void Log::wake() {
  const cache::Instant now = redis::Clock::now();
  std::vector<Done> due = std::exchange(after_this_, {});
  std::unique_lock lock(mutex_);
  std::erase_if(waiters_, [&](Waiter& waiter) {
    if (hopeful_ && !is_current_for(waiter.arrival)) return false;
    due.push_back(std::move(waiter.done));
    return true;
  });
  if (!error_.empty() && !alone_ && now > last_heartbeat_ + strict_lease) {
    alone_ = true;
    std::ranges::move(std::exchange(logged_, {}), std::back_inserter(due));
    for (Outgoing& outgoing : queue_) {
      if (outgoing.logged) due.push_back(std::exchange(outgoing.logged, {}));
    }
  }
  const bool at_once = phase_ == Phase::joining || (phase_ == Phase::member && (requested_ || leaving_));
  const milliseconds pace =
      waiters_.empty() ? std::min((strict() ? strict_lease : lag()) / 4, strict_lease) : milliseconds(5);
  lock.unlock();
  call_all(due);
  if (at_once) return sync();
  timer_.expires_at(sent_ + (phase_ == Phase::member ? pace : retry_pause));
  timer_.async_wait([this](net::ErrorCode error) {
    if (!error) sync();
  });
}

}  // namespace cistern::fleet
