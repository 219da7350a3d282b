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

#include "cache/versions.hpp"
#include "catalog/loader.hpp"
#include "catalog/notices.hpp"
#include "catalog/socket_wait.hpp"

namespace cistern::catalog {

class Vigil {
 public:
  using MakeProbe = std::function<std::unique_ptr<Loader>(std::stop_token)>;
  using Departed = std::function<void(const std::string& database, cache::Hold hold)>;

  // Holds `all_rows` from here on, until the writes now running have ended.
  Vigil(std::string subject, cache::Versions& versions, Clock::duration call_grace, MakeProbe make_probe,
        Departed departed);

  // The same again.
  void start_over();
  // Passes the hold to `departed` once the connection has left the server.
  void outlive(std::uint64_t connection, const std::string& database, cache::Hold hold);

 private:
  struct Orphan {
    Clock::time_point since;
    cache::Hold hold;
  };

  void run(const std::stop_token& stop);
  bool look(Loader& probe);
  // Returns whether a write is among those still running.
  bool follow_early_statements(const std::vector<ServerSession>& sessions);
  void release_orphans(const std::vector<ServerSession>& sessions, Clock::time_point asked);
  [[nodiscard]] bool has_work() const { return !early_ || !early_->empty() || !orphans_.empty(); }

  cache::Versions& versions_;
  const Clock::duration call_grace_;
  const MakeProbe make_probe_;
  const Departed departed_;

  // The thread's own.
  Notices notices_;
  cache::Hold start_hold_;
  std::optional<std::vector<ServerSession>> early_;  // What is left of the first census.
  Clock::time_point first_census_;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::map<std::pair<std::uint64_t, std::string>, Orphan> orphans_;  // By connection and database.
  cache::Hold restart_hold_;
  bool has_news_ = false;

  std::jthread thread_;
};

}  // namespace cistern::catalog
