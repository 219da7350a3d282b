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

// For this long after its heartbeat a member writes nothing that Redis has not been told of, by a lease or an intent.
// One that cannot reach Redis waits that out.
constexpr milliseconds promise_time{1000};
// Release 0.1 promises this in strict mode, and otherwise nothing.
constexpr milliseconds older_promise_time{500};
// After this, the others drop a member and its lease if the database does not show it. The script has the same figure.
constexpr milliseconds overdue{500};
constexpr milliseconds idle_pace{330};
// A read waits out a lag of this much more than is allowed, rather than send a stampede to the database.
constexpr milliseconds hiccup{250};
constexpr milliseconds retry_pause{25};
constexpr std::size_t max_queued_tags = 200'000;

// An idle Redis spends most of a call on waking up. Members whose clocks agree call at the same few moments, and share
// that cost.
cache::Instant on_grid(cache::Instant due) {
  constexpr milliseconds step = idle_pace / 6;
  const auto wall = std::chrono::system_clock::now() + (due - std::chrono::steady_clock::now());
  return due - (wall.time_since_epoch() % step);
}

enum SyncReply : std::uint8_t {
  history_name,
  redis_now,
  oldest_heartbeat,  // Of the other members. Zero while the history is too young to rely on.
  log_tail,
  own_last_index,
  new_records,
  departure_count,
  all_take_leases,
  overdue_members,  // Names and heartbeats.
  late_leases,
  logged_until,  // For the writers that are not late.
};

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

// The release of no intent means nothing to the others, but has an index that tells older entries from newer.
void Log::distrust_shared(const std::vector<invalidation::Tag>& tags) {
  const std::scoped_lock lock(mutex_);
  enqueue({{Kind::release, options_.member, 0, {.tags = tags}}});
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

class Log::OpenLease final : public policy::LeaseUse {
 public:
  OpenLease(Log& log, std::vector<invalidation::Tag> tags) : log_(log), tags_(std::move(tags)) {
    const std::scoped_lock lock(log_.mutex_);
    log_.leases_.begin_use(tags_);
  }
  ~OpenLease() override {
    const std::scoped_lock lock(log_.mutex_);
    log_.leases_.end_use(tags_, redis::Clock::now());
  }

  bool await_grant(Done done) override {
    const std::scoped_lock lock(log_.mutex_);
    if (log_.may_write(tags_, redis::Clock::now())) return false;
    log_.writers_.push_back({tags_, redis::Clock::now(), std::move(done)});
    log_.request_sync();
    return true;
  }

 private:
  Log& log_;
  std::vector<invalidation::Tag> tags_;
};

std::unique_ptr<policy::LeaseUse> Log::lease(std::vector<invalidation::Tag> tags) {
  return std::make_unique<OpenLease>(*this, std::move(tags));
}

// The caller holds the lock.
bool Log::may_write(Leases::Tags tags, cache::Instant now) const {
  return alone_ || (now < confirmed_ + overdue && now >= old_promise_ends_ && leases_.are_granted(tags));
}

bool Log::is_well() const {
  const std::scoped_lock lock(mutex_);
  return hopeful_;
}

std::vector<policy::SilentMember> Log::silent_members() const {
  const std::scoped_lock lock(mutex_);
  return silent_;
}

void Log::on_silence(Done listener) {
  const std::scoped_lock lock(mutex_);
  on_silence_ = std::move(listener);
}

void Log::report_dead(policy::SilentMember member) {
  const std::scoped_lock lock(mutex_);
  if (!alone_ && std::ranges::count(dead_, member.name, &policy::SilentMember::name) == 0) {
    dead_.push_back(std::move(member));
    request_sync();
  }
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
  Extras extras = take_batch();
  constexpr std::array phases{"new", "broken", "joining", "member"};
  const bool leaves = leaving_ && phase_ == Phase::member;
  const policy::Position position = ledger_.position();
  const std::uint64_t fresh = phase_ == Phase::member ? position.history + sent_.time_since_epoch().count()
                                                      : protocol::Reader(protocol::random_bytes(8)).big_endian(8);
  // In one argument, since hosted services limit their number.
  std::string records;
  for (const Outgoing& outgoing : batch_) {
    const std::string bytes = encode(outgoing.record);
    records.append(std::to_string(bytes.size())).append(":").append(bytes);
  }
  redis::Command arguments{options_.member,
                           std::to_string(to_redis_time(sent_)),
                           std::to_string(position.history),
                           std::to_string(position.index),
                           leaves ? "leaving" : phases.at(static_cast<std::size_t>(phase_)),
                           std::to_string(fresh),
                           std::move(records),
                           std::move(extras.lease),
                           std::to_string(lag().count()),
                           std::to_string(heard_),
                           std::move(extras.dead.name),
                           std::to_string(extras.dead.heartbeat)};
  client_.run(script, {key("state"), key("log"), key("members"), key("writers"), key("leases")}, std::move(arguments),
              [this, leaves](const redis::Reply& reply) {
                reply.failed ? on_failure(reply.text) : on_reply(reply);
                if (reply.failed || leaves || (phase_ == Phase::member && !leaving_))
                  call_all(std::exchange(after_joining_, {}));
                if (leaving_ && after_joining_.empty()) return;
                syncing_ = false;
                wake();
              });
}

Log::Extras Log::take_batch() {
  std::ranges::move(std::exchange(after_next_, {}), std::back_inserter(after_this_));
  const std::scoped_lock lock(mutex_);
  requested_ = false;
  if (phase_ != Phase::joining && phase_ != Phase::member) return {};
  alone_ = false;
  last_heartbeat_ = sent_;
  const bool lost = std::exchange(overflowed_, false);
  std::ranges::move(std::exchange(queue_, {}), std::back_inserter(batch_));
  queued_tags_ = 0;
  if (lost) batch_.push_back({{Kind::lost, options_.member}});
  if (lost || phase_ == Phase::joining) {
    for (const auto& [id, notice] : intents_) batch_.push_back({{Kind::intent, options_.member, id, notice}});
  }

  // A commit is announced before its lease is let go, so this batch has those of the tags that lapse.
  Extras extras;
  if (std::optional<std::vector<invalidation::Tag>> tags = leases_.take_change(sent_)) {
    extras.lease = encode_lease({.tags = std::move(*tags), .known = ledger_.position()});
  } else if (!leases_.empty()) {
    extras.lease = "same";
  }
  if (!dead_.empty()) {
    extras.dead = std::move(dead_.back());
    dead_.pop_back();
    requested_ = !dead_.empty();
  }
  return extras;
}

// A record does no harm if it is logged twice.
void Log::return_batch(Phase next) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(phase_, next) == Phase::member) old_promise_ends_ = last_heartbeat_ + promise_time;
  silent_.clear();
  dead_.clear();
  for (; !batch_.empty(); batch_.pop_back()) {
    queued_tags_ += weight(batch_.back().record.notice);
    queue_.push_front(std::move(batch_.back()));
  }
  hopeful_ = false;
}

void Log::on_reply(const redis::Reply& reply) {
  const cache::Instant now = redis::Clock::now();
  clock_ = {reply[redis_now].number, sent_, now};
  if (reply.items.size() == 2) {
    if (phase_ == Phase::member) spdlog::warn("Redis has lost the fleet's log, or this member; joining again");
    ledger_.restart({to_number(reply[history_name].text)}, ledger_.position().history != 0);
    heard_ = 0;
    return_batch(Phase::joining);
    const std::scoped_lock lock(mutex_);
    return leases_.forget();
  }
  if (std::exchange(phase_, Phase::member) != Phase::member) spdlog::info("joined the fleet as {}", options_.member);
  error_.clear();
  std::vector<Outgoing> batch = std::exchange(batch_, {});
  apply(reply[new_records]);
  for (std::uint64_t index = reply[own_last_index].number - batch.size(); const Outgoing& outgoing : batch) {
    ++index;
    if (outgoing.record.kind != Kind::intent) ledger_.note(outgoing.record.notice, index);
    if (outgoing.logged) logged_.push_back(outgoing.logged);
  }
  // Until then a reader may still be on an old master, and rely on the heartbeat there.
  if (reply[oldest_heartbeat].number != 0 && now >= old_promise_ends_) call_all(std::exchange(logged_, {}));

  // Before the time advances: a member that has been given up may go on writing.
  set_epoch(protocol::hash(reply[history_name].text, reply[departure_count].number) | 1U);
  catch_up(reply, now);
}

// Moves the time as of which this instance is current.
void Log::catch_up(const redis::Reply& reply, cache::Instant now) {
  const bool all_lease = reply[all_take_leases].number == 1;
  const milliseconds promised = all_lease ? promise_time : strict() ? older_promise_time : milliseconds();
  const std::int64_t until = std::min(reply[oldest_heartbeat].number + promised.count(), reply[logged_until].number);
  const milliseconds behind(reply[redis_now].number - until);
  const bool has_read_all = std::cmp_equal(ledger_.position().index, reply[log_tail].number);
  if (has_read_all) {
    std::vector<policy::Notice> late;
    for (const redis::Reply& lease : reply[late_leases].items) late.push_back(decode_lease(lease.text));
    ledger_.hold_leases(late);
    heard_ = std::max(heard_, until);
    // Redis's clock is read in whole milliseconds. A strict fleet's writes are in the log before they commit.
    advance(strict() && behind.count() == 0 ? sent_ : sent_ - behind - milliseconds(1));
  }

  const std::scoped_lock lock(mutex_);
  position_ = ledger_.position();
  confirmed_ = sent_;
  leases_.confirm();
  const std::vector<policy::SilentMember> before = std::exchange(silent_, {});
  const std::vector<redis::Reply>& silent = reply[overdue_members].items;
  for (std::size_t index = 0; index + 1 < silent.size(); index += 2) {
    if (silent[index].text != options_.member)
      silent_.push_back({silent[index].text, static_cast<std::int64_t>(to_number(silent[index + 1].text))});
  }
  if (!silent_.empty() && silent_ != before && on_silence_) on_silence_();
  hopeful_ = behind < lag() + hiccup && now - sent_ < hiccup * 2;
  requested_ = requested_ || !has_read_all;
}

void Log::on_failure(const std::string& cause) {
  if (std::exchange(error_, cause).empty()) spdlog::warn("cannot use Redis, so reads go to the database: {:?}", cause);
  // Redis may come back without its last records, and only those who saw it go can know.
  return_batch(phase_ == Phase::new_ ? Phase::new_ : Phase::broken);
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
    } else if (field == "died") {
      ledger_.apply_death(record[1][1].text, decode_lease(record[1][3].text));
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
  if (!error_.empty() && !alone_ && now > last_heartbeat_ + promise_time) {
    alone_ = true;
    set_epoch(0);
    std::ranges::move(std::exchange(logged_, {}), std::back_inserter(due));
    for (Outgoing& outgoing : queue_) {
      if (outgoing.logged) due.push_back(std::exchange(outgoing.logged, {}));
    }
  }
  std::erase_if(writers_, [&](Writer& writer) {
    if (!may_write(writer.tags, now) && now < writer.since + Leases::linger) return false;
    due.push_back(std::move(writer.done));
    return true;
  });
  const bool at_once = phase_ == Phase::joining || (phase_ == Phase::member && (requested_ || leaving_));
  const milliseconds pause = phase_ == Phase::member ? pace(now) : retry_pause;
  lock.unlock();
  call_all(due);
  if (at_once) return sync();
  timer_.expires_at(pause == idle_pace ? on_grid(sent_ + pause) : sent_ + pause);
  timer_.async_wait([this](net::ErrorCode error) {
    if (!error) sync();
  });
}

// The caller holds the lock. A strict read makes its own call, and a member with no reads and no lease needs few.
milliseconds Log::pace(cache::Instant now) {
  constexpr milliseconds while_reads_wait{5};
  constexpr milliseconds until_idle{1000};
  if (was_asked()) last_asked_ = now;
  if (!waiters_.empty()) return while_reads_wait;
  if (!logged_.empty()) return retry_pause;
  const bool is_idle = leases_.empty() && now - last_asked_ > until_idle;
  return is_idle ? idle_pace : std::min((strict() ? overdue : lag()) / 4, idle_pace);
}

}  // namespace cistern::fleet
