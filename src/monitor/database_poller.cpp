#include "monitor/database_poller.hpp"

#include <algorithm>
#include <utility>

#include "catalog/failure.hpp"

namespace cistern::monitor {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_names = 4096;
constexpr std::size_t max_waiters = 65536;
constexpr auto longest_retry = 2s;
constexpr auto quick_retry = 100ms;
// Nothing signals that the last client has left, so the thread must look for itself.
constexpr auto user_check = 200ms;

bool shuts_monitor_out(const std::exception& error) {
  const auto* failure = dynamic_cast<const catalog::Failure*>(&error);
  return failure != nullptr && (failure->kind() == catalog::Failure::Kind::missing_database ||
                                failure->kind() == catalog::Failure::Kind::closed_database);
}

}  // namespace

DatabasePoller::DatabasePoller(Options options, invalidation::Versions& versions, catalog::MakeLoader make_loader)
    : options_(std::move(options)),
      make_loader_(std::move(make_loader)),
      publisher_(versions, *published_),
      problem_log_(options_.subject),
      next_poll_(catalog::Clock::now() + options_.timing.poll),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

std::shared_ptr<const catalog::Published> DatabasePoller::use() {
  const std::scoped_lock lock(mutex_);
  if (retired_) return nullptr;
  last_used_ = catalog::Clock::now();
  if (!connected_) {
    // A login has just worked, so the server is up, and the database may be a new one of the same name.
    retry_at_ = std::min(retry_at_, last_used_ + quick_retry);
    merge({}, {});
  }
  return published_;
}

void DatabasePoller::request(invalidation::SchemaChange change, invalidation::Hold hold) {
  const std::scoped_lock lock(mutex_);
  if (!retired_) merge(std::move(change), std::move(hold));
}

void DatabasePoller::refresh() {
  const std::scoped_lock lock(mutex_);
  if (connected_ || has_users()) merge({}, {});
}

void DatabasePoller::hurry() {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(hurried_, true)) wake_.notify_one();
}

void DatabasePoller::merge(invalidation::SchemaChange change, invalidation::Hold hold) {
  invalidation::SchemaChange& all = pending_.change;
  all.privileges = all.privileges || change.privileges;
  all.anything = all.anything || change.anything || all.names.size() + change.names.size() > max_names;
  std::ranges::move(change.names, std::back_inserter(all.names));
  if (all.anything) all.names.clear();
  pending_.hold.absorb(std::move(hold));
  pending_.requested = true;
  wake_.notify_one();
}

bool DatabasePoller::await_load(std::function<void()> done) {
  const std::scoped_lock lock(mutex_);
  auto& waiters = pending_.requested ? pending_.waiters : load_waiters_;
  if (retired_ || failures_ > 0 || !(pending_.requested || loading_) || waiters.size() == max_waiters) return false;
  waiters.push_back(std::move(done));
  return true;
}

std::optional<catalog::Clock::time_point> DatabasePoller::unused_since() const {
  const std::scoped_lock lock(mutex_);
  if (has_users()) return std::nullopt;
  return last_used_;
}

void DatabasePoller::run(const std::stop_token& stop) {
  const std::unique_ptr<catalog::Loader> loader = make_loader_(options_.database, stop);
  while (std::optional<Work> work = next_work(*loader, stop)) {
    const bool settled = attempt(*loader, *work, stop);
    if (!stop.stop_requested()) finish(std::move(*work), settled);
  }
  {
    const std::scoped_lock lock(mutex_);
    retired_ = true;
    pending_ = {};
  }
  if (!has_users()) published_->publish(nullptr);
  finished_ = true;
}

std::optional<DatabasePoller::Work> DatabasePoller::next_work(catalog::Loader& loader, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const auto now = catalog::Clock::now();
    if (has_users()) last_used_ = visit_ends_ = now;
    const auto unused = now - last_used_;
    if (!options_.permanent && !has_users() && unused > options_.timing.watch_linger) break;

    // Requests go first, but a stream of them must not starve the poll.
    const bool poll_is_late = failures_ == 0 && now > next_poll_ + options_.timing.poll && published_->schema();
    if (now >= retry_at_ && pending_.requested && !poll_is_late) {
      loading_ = true;
      load_waiters_ = std::exchange(pending_.waiters, {});
      return std::exchange(pending_, {});
    }
    if (connected_ && options_.in_the_way && unused > options_.timing.connection_linger && now > visit_ends_) {
      connected_ = false;
      lock.unlock();
      loader.disconnect();
      lock.lock();
      continue;
    }
    if (std::exchange(hurried_, false)) next_poll_ = std::min(next_poll_, std::max(now, earliest_poll_));
    if (now >= retry_at_ && now >= next_poll_) {
      if (!connected_ && options_.permanent) visit_ends_ = now + options_.timing.idle_visit;
      return Work{};
    }
    const auto due = pending_.requested ? retry_at_ : std::max(retry_at_, next_poll_);
    wake_.wait_until(lock, stop, connected_ ? std::min(due, now + user_check) : due,
                     [&] { return hurried_ || (pending_.requested && catalog::Clock::now() >= retry_at_); });
  }
  retired_ = true;
  return std::nullopt;
}

// Returns whether the work's holds may be released.
bool DatabasePoller::attempt(catalog::Loader& loader, const Work& work, const std::stop_token& stop) {
  try {
    const auto began = catalog::Clock::now();
    publisher_.begin();
    catalog::Loaded loaded = work.requested ? loader.load(work.change) : loader.poll();
    if (failures_ > 1) problem_log_.inform("the catalog can be read again");
    problem_log_.report(std::move(loaded.problems));
    const bool incomplete = loaded.incomplete;
    const bool partial = loaded.partial;
    const bool found_news = publisher_.publish(std::move(loaded), work.change);
    schedule_poll(work, began, found_news, incomplete);
    if (!partial) publisher_.confirm(began + options_.timing.poll + options_.timing.grace);
    const std::scoped_lock lock(mutex_);
    failures_ = 0;
    connected_ = true;
    return true;
  } catch (const std::exception& error) {
    loader.disconnect();
    const bool shut_out = shuts_monitor_out(error);
    if (shut_out) publisher_.withdraw();
    // One failure is often an idle connection that the server closed, and a dropped database concerns nobody.
    const bool matters = failures_ > 0 && (options_.permanent || has_users()) && !stop.stop_requested();
    if (matters) problem_log_.report({std::string("cannot read the catalog: ") + error.what()});
    const std::scoped_lock lock(mutex_);
    retry_at_ = catalog::Clock::now() + backoff(failures_++, longest_retry);
    connected_ = false;
    if (shut_out) last_used_ -= options_.timing.watch_linger;
    // Nothing is cached from a database that has no schema, and its holds must not stop the others' caching.
    return !published_->schema();
  }
}

void DatabasePoller::schedule_poll(const Work& work, catalog::Clock::time_point began, bool found_news,
                                   bool incomplete) {
  const auto now = catalog::Clock::now();
  if (!work.requested) {
    if (!found_news) pace_.record(now - began);
    next_poll_ = began + pace_.pause(options_.timing.poll);
    earliest_poll_ = now + pace_.hurried_pause(quick_retry);
  }
  if (incomplete) next_poll_ = std::min(next_poll_, now + pace_.pause(quick_retry));
}

void DatabasePoller::finish(Work work, bool settled) {
  if (settled) work.hold.release();
  std::unique_lock lock(mutex_);
  loading_ = false;
  work.waiters = std::exchange(load_waiters_, {});
  if (failures_ > 0) {
    merge(std::move(work.change), std::move(work.hold));
    std::ranges::move(pending_.waiters, std::back_inserter(work.waiters));
    pending_.waiters.clear();
  }
  lock.unlock();
  for (const auto& done : work.waiters) done();
}

}  // namespace cistern::monitor
