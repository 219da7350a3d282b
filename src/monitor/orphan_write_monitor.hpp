// Waits, on a thread of its own, for the end of writes whose answers no session will see: those that were running when
// Cistern started or another instance died, and those whose connection broke.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "catalog/loader.hpp"
#include "catalog/problem_log.hpp"
#include "catalog/socket_wait.hpp"
#include "invalidation/versions.hpp"
#include "monitor/running_writes.hpp"

namespace cistern::monitor {

class OrphanWriteMonitor {
 public:
  using MakeProbe = std::function<std::unique_ptr<catalog::Loader>(std::stop_token)>;
  using Departed = std::function<void(const std::string& database, invalidation::Hold hold)>;

  // It begins as if `outlive_running` had been called for `all_rows`.
  OrphanWriteMonitor(std::string subject, invalidation::Versions& versions, catalog::Clock::duration call_grace,
                     MakeProbe make_probe, RunningWrites::Analyse analyse, Departed departed);

  // Keeps as much of the hold as the statements now running can reach, until they have ended.
  void outlive_running(invalidation::Hold hold);
  // `listener` hears of the tags that such a statement may have written, before they are marked. It may be null.
  void set_listener(RunningWrites::Mark listener);
  // Passes the hold to `departed` once the connection has left the server.
  void outlive(std::uint64_t connection, const std::string& database, invalidation::Hold hold);

 private:
  struct Orphan {
    catalog::Clock::time_point since;
    invalidation::Hold hold;
  };

  void run(const std::stop_token& stop);
  bool look(catalog::Loader& probe);
  void take_arrivals();
  void mark(const std::vector<invalidation::Tag>& tags);
  void release_orphans(const catalog::ProcessList& processes, catalog::Clock::time_point asked);

  invalidation::Versions& versions_;
  const catalog::Clock::duration call_grace_;
  const MakeProbe make_probe_;
  const RunningWrites::Analyse analyse_;
  const Departed departed_;

  // The thread's own.
  catalog::ProblemLog problem_log_;
  std::list<RunningWrites> running_;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::map<std::pair<std::uint64_t, std::string>, Orphan> orphans_;  // By connection and database.
  invalidation::Hold arrivals_;                                      // For the next list of processes.
  RunningWrites::Mark listener_;
  bool has_news_ = false;

  std::jthread thread_;
};

}  // namespace cistern::monitor
