// Whether a backend serves hits and why not, as the console, the metrics and the log give it.
#pragma once

#include <string>

#include "catalog/keeper.hpp"
#include "changes/follower.hpp"
#include "monitor/server_monitor.hpp"
#include "session/backend.hpp"

namespace cistern::admin {

struct BackendStatus {
  bool database_up = false;
  session::StopCause cause = session::StopCause::none;
  std::string database;  // The first that gets no hits, on PostgreSQL.

  [[nodiscard]] bool is_caching() const { return cause == session::StopCause::none; }
  [[nodiscard]] std::string explanation() const;
};

// The threads that watch one backend.
struct Monitors {
  const session::Backend& backend;
  const catalog::Keeper& keeper;
  const monitor::ServerMonitor& server;
  const changes::Follower* follower;  // Null while the feed is turned off.

  [[nodiscard]] BackendStatus status() const;
  // For the database with the widest bound. Empty while a feed is starting, or starting again.
  [[nodiscard]] std::string outside_writes() const;
};

}  // namespace cistern::admin
