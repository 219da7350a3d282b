#pragma once

#include <optional>
#include "admin/backend_status.hpp"
#include "app/secrets.hpp"
#include "monitor/catalog_manager.hpp"
#include "net/hosts.hpp"
#include "policy/backend.hpp"
#include "pool/logins.hpp"

namespace cistern::app {

// All that one backend has, on every thread.
struct Upstream {
  Upstream(const config::Backend& config, const config::Settings& settings, cache::Store& store,
           const rules::RuleBook& rules, const Secrets& secrets);

  // Once the backend has joined its fleet, and before any session starts. `hub` is null for a lone instance.
  admin::Monitors start_monitors(fleet::Hub* hub);
  // Once no session is left. Until then the others must see this instance.
  void stop_monitors();

  invalidation::Versions versions;
  stats::SimulatedCache simulated_cache;
  std::unique_ptr<pool::UserDirectory> directory;  // Null when logins are relayed, like the next.
  std::optional<pool::Logins> logins;
  std::unique_ptr<monitor::CatalogManager> catalog_manager;
  policy::Backend backend;
  net::Hosts hosts;
  std::optional<monitor::ServerMonitor> server_monitor;
  std::optional<changes::Follower> follower;

 private:
  void fail_over(const std::function<void()>& change_server);
};

}  // namespace cistern::app
