// The running proxy, as the console sees it, and the parts of the menu that are made from it.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "admin/backend_status.hpp"
#include "admin/menu.hpp"
#include "admin/rule_keeper.hpp"
#include "changes/follower.hpp"
#include "config/settings.hpp"
#include "net/hosts.hpp"
#include "refresh/scheduler.hpp"
#include "session/desk.hpp"
#include "session/summary.hpp"

namespace cistern::admin {

struct Site {
  const config::Settings& settings;
  RuleKeeper& keeper;
  cache::Store& store;
  std::vector<session::Backend*> backends;  // In the order of `settings.backends`.
  std::vector<net::Hosts*> hosts;
  std::vector<Monitors> monitors;
  // Runs the function on each I/O thread in turn, and waits for it.
  std::function<void(const std::function<void(observe::Recorder&)>&)> visit_recorders;
  std::function<std::vector<session::Summary>()> clients;
  // Each is absent unless its options are given.
  fleet::Hub* hub = nullptr;
  refresh::Scheduler* scheduler = nullptr;
  cache::Instant started = std::chrono::steady_clock::now();

  // It takes a backend's place in the settings.
  [[nodiscard]] bool has_catalog(std::size_t backend) const;
  // `then` runs on each recorder as it is copied, so nothing is counted in between.
  [[nodiscard]] observe::Report report(void (observe::Recorder::*then)() = nullptr) const;
};

void add_rules(Menu& menu, Site& site);
void add_statistics(Menu& menu, Site& site);
void add_background(Menu& menu, Site& site);
void add_flushes(Menu& menu, Site& site);
void add_explain(Menu& menu, Site& site);
void add_proxysql_rules(Menu& menu, Site& site);
void add_proxysql_statistics(Menu& menu, Site& site);

void flush_everything(Site& site);
// Where a new rule goes unless it is told otherwise: before the first that would hide it.
std::vector<rules::Rule>::iterator default_place(std::vector<rules::Rule>& rules);
// Seconds since 1970.
std::int64_t unix_time(cache::Instant instant);

}  // namespace cistern::admin
