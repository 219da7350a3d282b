// The running proxy, as the console sees it, and the parts of the registry that are made from it.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "admin/backend_status.hpp"
#include "admin/registry.hpp"
#include "admin/rule_manager.hpp"
#include "changes/follower.hpp"
#include "config/settings.hpp"
#include "net/hosts.hpp"
#include "policy/worker_context.hpp"
#include "refresh/scheduler.hpp"
#include "session/summary.hpp"

namespace cistern::admin {

struct ProxyView {
  const config::Settings& settings;
  RuleManager& rule_manager;
  cache::Store& store;
  std::vector<policy::Backend*> backends;  // In the order of `settings.backends`.
  std::vector<net::Hosts*> hosts;
  std::vector<Monitors> monitors;
  // Runs the function on each I/O thread in turn, and waits for it.
  std::function<void(const std::function<void(stats::Recorder&)>&)> visit_recorders;
  std::function<std::vector<session::Summary>()> clients;
  // Returns how many it has disconnected.
  std::function<std::size_t(const std::function<bool(const session::Summary&)>&)> kill_clients;
  // Each is absent unless its options are given.
  fleet::Hub* hub = nullptr;
  refresh::Scheduler* scheduler = nullptr;
  const config::Watched<tls::Context>* certificate = nullptr;
  cache::Instant started = std::chrono::steady_clock::now();

  // It takes a backend's place in the settings.
  [[nodiscard]] bool has_catalog(std::size_t backend) const;
  // Whether the catalogs in use show that no table or view has this `name` or `schema.name`.
  [[nodiscard]] bool lacks_table(const std::string& table) const;
  [[nodiscard]] stats::Totals totals() const;
  // `then` runs on each recorder as it is copied, so nothing is counted in between.
  [[nodiscard]] stats::Report report(void (stats::Recorder::*then)() = nullptr) const;
};

void add_rules(CommandRegistry& registry, ProxyView& proxy);
void add_advice(CommandRegistry& registry, ProxyView& proxy);
void add_digest_tables(CommandRegistry& registry, ProxyView& proxy);
void add_statistics(CommandRegistry& registry, ProxyView& proxy);
void add_background(CommandRegistry& registry, ProxyView& proxy);
void add_flushes(CommandRegistry& registry, ProxyView& proxy);
// A PAUSE stops waiting once `closing` is set.
void add_controls(CommandRegistry& registry, ProxyView& proxy, const std::atomic<bool>& closing);
void add_explain(CommandRegistry& registry, ProxyView& proxy);
void add_proxysql_rules(CommandRegistry& registry, ProxyView& proxy);
void add_proxysql_statistics(CommandRegistry& registry, ProxyView& proxy);

void flush_everything(ProxyView& proxy);
// Where a new rule goes unless it is told otherwise: before the first that would hide it.
std::vector<rules::Rule>::iterator default_place(std::vector<rules::Rule>& rules);
// Seconds since 1970.
std::int64_t unix_time(cache::Instant instant);

}  // namespace cistern::admin
