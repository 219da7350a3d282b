// Waits, on a thread of its own, for the end of writes whose answers no session will see: those that were running when
// Cistern started, and those whose connection broke.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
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

namespace cistern::monitor {

class OrphanWriteMonitor {
 public:
  using MakeProbe = std::function<std::unique_ptr<catalog::Loader>(std::stop_token)>;
  using Departed = std::function<void(const std::string& database, invalidation::Hold hold)>;

  // Holds `all_rows` from here on, until the writes now running have ended.
  OrphanWriteMonitor(std::string subject, invalidation::Versions& versions, catalog::Clock::duration call_grace,
                     MakeProbe make_probe, Departed departed);

  // Holds `all_rows` again, until the writes now running have ended.
  void start_over();
  // Passes the hold to `departed` once the connection has left the server.
  void outlive(std::uint64_t connection, const std::string& database, invalidation::Hold hold);

 private:
  struct Orphan {
    catalog::Clock::time_point since;
    invalidation::Hold hold;
  };

  void run(const std::stop_token& stop);
  bool look(catalog::Loader& probe);
  // Returns whether a write is among those still running.
  bool follow_early_statements(const std::vector<catalog::ServerSession>& sessions);
  void release_orphans(const std::vector<catalog::ServerSession>& sessions, catalog::Clock::time_point asked);
  [[nodiscard]] bool has_work() const { return !early_ || !early_->empty() || !orphans_.empty(); }

  invalidation::Versions& versions_;
  const catalog::Clock::duration call_grace_;
  const MakeProbe make_probe_;
  const Departed departed_;

  // The thread's own.
  catalog::ProblemLog problem_log_;
  invalidation::Hold start_hold_;
  std::optional<std::vector<catalog::ServerSession>>
      early_;  // The sessions of the first process list that are still running that statement.
  catalog::Clock::time_point first_process_list_;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::map<std::pair<std::uint64_t, std::string>, Orphan> orphans_;  // By connection and database.
  invalidation::Hold restart_hold_;
  bool has_news_ = false;

  std::jthread thread_;
};

}  // namespace cistern::monitor
