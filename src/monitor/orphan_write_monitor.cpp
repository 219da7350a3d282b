#include "monitor/orphan_write_monitor.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "monitor/timing.hpp"

namespace cistern::monitor {
namespace {

using namespace std::chrono_literals;

constexpr auto longest_pause = 500ms;
constexpr auto longest_blind_pause = 2s;
// For a statement to pass a proxy and show on the server.
constexpr auto time_in_transit = 200ms;
constexpr std::size_t max_running = 64;

}  // namespace

OrphanWriteMonitor::OrphanWriteMonitor(std::string subject, invalidation::Versions& versions,
                                       catalog::Clock::duration call_grace, MakeProbe make_probe,
                                       RunningWrites::Analyse analyse, Departed departed)
    : versions_(versions),
      call_grace_(call_grace),
      make_probe_(std::move(make_probe)),
      analyse_(std::move(analyse)),
      departed_(std::move(departed)),
      problem_log_(std::move(subject)),
      arrivals_(versions, std::array{invalidation::all_rows}),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void OrphanWriteMonitor::outlive(std::uint64_t connection, const std::string& database, invalidation::Hold hold) {
  const std::scoped_lock lock(mutex_);
  Orphan& orphan = orphans_[{connection, database}];
  orphan.since = catalog::Clock::now();
  orphan.hold.absorb(std::move(hold));
  has_news_ = true;
  wake_.notify_one();
}

void OrphanWriteMonitor::outlive_running(invalidation::Hold hold) {
  const std::scoped_lock lock(mutex_);
  arrivals_.absorb(std::move(hold));
  has_news_ = true;
  wake_.notify_one();
}

void OrphanWriteMonitor::set_listener(RunningWrites::Mark listener) {
  const std::scoped_lock lock(mutex_);
  listener_ = std::move(listener);
}

void OrphanWriteMonitor::mark(const std::vector<invalidation::Tag>& tags) {
  const std::scoped_lock lock(mutex_);
  if (listener_) listener_(tags);
  versions_.touch(tags);
}

void OrphanWriteMonitor::run(const std::stop_token& stop) {
  const std::unique_ptr<catalog::Loader> probe = make_probe_(stop);
  unsigned looks = 0;
  while (!stop.stop_requested()) {
    take_arrivals();
    const bool saw = look(*probe);
    const auto pause = backoff(looks++, saw ? catalog::Clock::duration(longest_pause) : longest_blind_pause);
    std::unique_lock lock(mutex_);
    const bool busy = !running_.empty() || !orphans_.empty();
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
  }
}

// A later list has every statement of an earlier one that still runs, so one for all rows replaces the others.
void OrphanWriteMonitor::take_arrivals() {
  const std::scoped_lock lock(mutex_);
  if (arrivals_.empty()) return;
  if (running_.size() >= max_running) arrivals_.add(versions_, std::array{invalidation::all_rows});
  if (std::ranges::binary_search(arrivals_.tags(), invalidation::all_rows)) running_.clear();
  running_.emplace_back(versions_, std::exchange(arrivals_, {}), call_grace_);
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
    for (RunningWrites& writes : running_)
      writes.update(*processes.sessions, catalog::Clock::now(), analyse_,
                    std::bind_front(&OrphanWriteMonitor::mark, this));
    std::erase_if(running_, std::mem_fn(&RunningWrites::have_ended));
    release_orphans(processes, asked);
    if (std::ranges::any_of(running_, &RunningWrites::stop_a_database))
      processes.problems.emplace_back("caching waits for writes whose end Cistern cannot see");
  }
  problem_log_.report(std::move(processes.problems));
  return processes.sessions.has_value();
}

void OrphanWriteMonitor::release_orphans(const catalog::ProcessList& processes, catalog::Clock::time_point asked) {
  const std::vector<catalog::ServerSession> sessions =
      processes.sessions.value_or(std::vector<catalog::ServerSession>());
  std::vector<std::pair<std::string, invalidation::Hold>> gone;
  std::unique_lock lock(mutex_);
  for (auto next = orphans_.begin(); next != orphans_.end();) {
    const auto current = next++;
    auto& [key, orphan] = *current;
    if (orphan.since + (processes.has_clients_ids ? 0ms : time_in_transit) > asked) continue;
    if (processes.has_clients_ids) {
      const auto session = std::ranges::find(sessions, key.first, &catalog::ServerSession::id);
      // A session that began after the break has only been given the same number, as happens after a restart.
      const auto waited = std::chrono::floor<std::chrono::milliseconds>(asked - orphan.since);
      if (session != sessions.end() && session->age >= waited) continue;
    } else {
      arrivals_.add(versions_, orphan.hold.tags());
      has_news_ = true;
    }
    gone.emplace_back(key.second, std::move(orphan.hold));
    orphans_.erase(current);
  }
  lock.unlock();
  for (auto& [database, hold] : gone) departed_(database, std::move(hold));
}

}  // namespace cistern::monitor
