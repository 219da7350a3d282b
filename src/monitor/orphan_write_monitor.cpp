#include "monitor/orphan_write_monitor.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "monitor/timing.hpp"

namespace cistern::monitor {
namespace {

using namespace std::chrono_literals;

constexpr std::array every_row{invalidation::all_rows};
constexpr auto longest_pause = 500ms;
constexpr auto longest_blind_pause = 2s;

}  // namespace

OrphanWriteMonitor::OrphanWriteMonitor(std::string subject, invalidation::Versions& versions,
                                       catalog::Clock::duration call_grace, MakeProbe make_probe, Departed departed)
    : versions_(versions),
      call_grace_(call_grace),
      make_probe_(std::move(make_probe)),
      departed_(std::move(departed)),
      problem_log_(std::move(subject)),
      start_hold_(versions, every_row),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void OrphanWriteMonitor::outlive(std::uint64_t connection, const std::string& database, invalidation::Hold hold) {
  const std::scoped_lock lock(mutex_);
  Orphan& orphan = orphans_[{connection, database}];
  orphan.since = catalog::Clock::now();
  orphan.hold.absorb(std::move(hold));
  has_news_ = true;
  wake_.notify_one();
}

void OrphanWriteMonitor::start_over() {
  const std::scoped_lock lock(mutex_);
  restart_hold_.add(versions_, every_row);
  has_news_ = true;
  wake_.notify_one();
}

void OrphanWriteMonitor::run(const std::stop_token& stop) {
  const std::unique_ptr<catalog::Loader> probe = make_probe_(stop);
  unsigned looks = 0;
  while (!stop.stop_requested()) {
    const bool saw = look(*probe);
    const auto pause = backoff(looks++, saw ? catalog::Clock::duration(longest_pause) : longest_blind_pause);
    std::unique_lock lock(mutex_);
    const bool busy = has_work();
    lock.unlock();
    // A connection that stayed would block DROP DATABASE, and on MySQL would not gain a new privilege.
    if (!saw || !busy || pause >= longest_pause) probe->disconnect();
    lock.lock();
    if (busy) {
      wake_.wait_for(lock, stop, pause, [&] { return has_news_; });
    } else {
      wake_.wait(lock, stop, [&] { return has_news_; });
    }
    if (std::exchange(has_news_, false)) looks = 0;
    if (!restart_hold_.empty()) early_.reset();
    start_hold_.absorb(std::move(restart_hold_));
  }
}

bool OrphanWriteMonitor::look(catalog::Loader& probe) {
  const auto asked = catalog::Clock::now();
  catalog::ProcessList processes;
  try {
    processes = probe.list_processes();
  } catch (const std::exception&) {
    return false;  // The watcher of the same database logs why.
  }
  if (processes.sessions) {
    const bool writes_remain = follow_early_statements(*processes.sessions);
    release_orphans(*processes.sessions, asked);
    if (writes_remain) processes.problems.emplace_back("caching waits for writes whose end Cistern cannot see");
  }
  problem_log_.report(std::move(processes.problems));
  return processes.sessions.has_value();
}

bool OrphanWriteMonitor::follow_early_statements(const std::vector<catalog::ServerSession>& sessions) {
  const bool first = !early_;
  if (first) first_process_list_ = catalog::Clock::now();
  std::vector<catalog::ServerSession> left;
  for (const catalog::ServerSession& early : early_.value_or(sessions)) {
    const auto now = std::ranges::find(sessions, early.id, &catalog::ServerSession::id);
    if (now != sessions.end() && now->statement == early.statement && now->activity != catalog::Activity::harmless) {
      left.push_back(early);
      left.back().activity = std::max(early.activity, now->activity);
    } else if (!first) {
      versions_.touch(every_row);  // A read that called a function may have written between two looks.
    }
  }
  const bool writes_remain =
      std::ranges::find(left, catalog::Activity::writing, &catalog::ServerSession::activity) != left.end();
  if (writes_remain || (!left.empty() && catalog::Clock::now() < first_process_list_ + call_grace_)) {
    start_hold_.add(versions_, every_row);
  } else {
    start_hold_.release();
  }
  early_ = std::move(left);
  return writes_remain;
}

void OrphanWriteMonitor::release_orphans(const std::vector<catalog::ServerSession>& sessions,
                                         catalog::Clock::time_point asked) {
  std::vector<std::pair<std::string, invalidation::Hold>> gone;
  std::unique_lock lock(mutex_);
  for (auto next = orphans_.begin(); next != orphans_.end();) {
    const auto current = next++;
    auto& [key, orphan] = *current;
    if (orphan.since > asked) continue;
    const auto session = std::ranges::find(sessions, key.first, &catalog::ServerSession::id);
    // A session that began after the break has only been given the same number, as happens after a restart.
    const auto waited = std::chrono::floor<std::chrono::milliseconds>(asked - orphan.since);
    if (session != sessions.end() && session->age >= waited) continue;
    gone.emplace_back(key.second, std::move(orphan.hold));
    orphans_.erase(current);
  }
  lock.unlock();
  for (auto& [database, hold] : gone) departed_(database, std::move(hold));
}

}  // namespace cistern::monitor
