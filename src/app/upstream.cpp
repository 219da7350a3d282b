#include "app/upstream.hpp"

#include <spdlog/spdlog.h>

#include "monitor/database_directory.hpp"

namespace cistern::app {
namespace {

// Long enough for every thread's sweep to end the sessions that are still on the old host.
constexpr std::chrono::milliseconds failover_pause{300};

}  // namespace

Upstream::Upstream(const config::Backend& config, const config::Settings& settings, cache::Store& store,
                   const rules::RuleBook& rules, const Secrets& secrets)
    : catalog_manager(std::make_unique<monitor::CatalogManager>(config, versions, settings.catalog_poll)),
      backend{config.name, config.engine, settings.fill_wait, store, versions, *catalog_manager, rules},
      hosts(config, settings, secrets.certificate ? &*secrets.certificate : nullptr,
            std::bind_front(&Upstream::fail_over, this)) {
  backend.feed = settings.feed;
  backend.consistency = settings.consistency;
  if (config.engine == Engine::mysql && !config.database.empty()) backend.used_databases.add(config.database);
  if (settings.has_console()) backend.simulated_cache = &simulated_cache;
  if (secrets.users) {
    directory = std::make_unique<pool::FileDirectory>([&secrets] { return secrets.users->current(); });
  } else if (settings.checks_logins()) {
    directory = std::make_unique<monitor::DatabaseDirectory>(
        config.name, std::bind_front(catalog::connect_for_verifiers, config, settings.auth_query), versions,
        settings.catalog_poll);
  }
  if (directory) hosts.logins = &logins.emplace(*directory);
}

admin::Monitors Upstream::start_monitors(fleet::Hub* hub) {
  server_monitor.emplace(
      hosts.config, backend, *catalog_manager,
      [this](std::optional<invalidation::Stamp> opened_before) {
        spdlog::warn("{}: {} now leads to another server, or one that has restarted", backend.name,
                     to_string(hosts.config.host(*hosts.config.primary)));
        fail_over([&] {
          ++*hosts.config.moves;
          if (opened_before) hosts.moved_at = *opened_before;
        });
      },
      [this](invalidation::Stamp opened_before) { hosts.silent_at = opened_before; });
  if (backend.fleet != nullptr) {
    catalog_manager->on_unseen_writes(std::bind_front(&policy::Fleet::distrust_shared, backend.fleet));
    backend.fleet->on_silence([this] { server_monitor->hurry(monitor::ServerMonitor::Haste::to_look); });
  }
  backend.check_server = [this] { return server_monitor->hurry(monitor::ServerMonitor::Haste::to_log_in); };
  if (backend.feed != config::FeedMode::off) {
    follower.emplace(hosts.config, hosts.settings, backend, *catalog_manager, hub);
    backend.start_feed = std::bind_front(&changes::Follower::start_feed, &*follower);
    backend.stop_feeds = std::bind_front(&changes::Follower::stop_feeds, &*follower);
  }
  return {backend, *catalog_manager, *server_monitor, follower ? &*follower : nullptr};
}

void Upstream::stop_monitors() {
  if (directory) directory->stop();
  catalog_manager->on_unseen_writes(nullptr);
  if (backend.fleet != nullptr) backend.fleet->on_silence(nullptr);
  follower.reset();
  server_monitor.reset();
}

void Upstream::fail_over(const std::function<void()>& change_server) {
  const invalidation::Hold hold(versions, std::array{invalidation::all_rows, invalidation::all_definitions});
  change_server();
  catalog_manager->doubt_everything();
  std::this_thread::sleep_for(failover_pause);
}

}  // namespace cistern::app
