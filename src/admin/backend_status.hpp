// Whether a backend serves hits and why not, as the console, the metrics and the log give it.
#pragma once

#include <string>

#include "changes/follower.hpp"
#include "monitor/catalog_manager.hpp"
#include "monitor/server_monitor.hpp"
#include "policy/backend.hpp"

namespace cistern::admin {

struct BackendStatus {
  bool database_up = false;
  policy::StopCause cause = policy::StopCause::none;
  std::string database;  // The first that gets no hits, on PostgreSQL.

  [[nodiscard]] bool is_caching() const { return cause == policy::StopCause::none; }
  [[nodiscard]] std::string explanation() const;
};

// The threads that watch one backend.
struct Monitors {
  const policy::Backend& backend;
  const monitor::CatalogManager& catalog_manager;
  const monitor::ServerMonitor& server;
  const changes::Follower* follower;  // Null while the feed is turned off.

  [[nodiscard]] BackendStatus status() const;
  // For the database with the widest bound. Empty while a feed is starting, or starting again.
  [[nodiscard]] std::string outside_writes() const;
};

}  // namespace cistern::admin
