#include "app/upstream.hpp"

namespace cistern::app {
namespace {

// Long enough for every thread's sweep to end the sessions that are still on the old host.
constexpr std::chrono::milliseconds failover_pause{300};

}  // namespace

Upstream::Upstream(const config::Backend& config, const config::Settings& settings, cache::Store& store,
                   const rules::RuleBook& rules, const Secrets& secrets)
    : keeper(std::make_unique<catalog::Keeper>(config, versions, settings.catalog_poll)),
      backend{config.name, config.engine, settings.fill_wait, store, versions, *keeper, rules},
      hosts(config, settings, secrets.certificate ? &*secrets.certificate : nullptr,
            [this](const std::function<void()>& change_host) {
              const cache::Hold hold(versions, std::array{cache::all_rows, cache::all_definitions});
              change_host();
              keeper->doubt_everything();
              std::this_thread::sleep_for(failover_pause);
            }) {
  backend.follows_changes = settings.follow_changes;
  if (settings.has_console()) backend.shadow = &shadow;
  if (secrets.users) backend.logins = &logins.emplace([&secrets] { return secrets.users->current(); });
}

}  // namespace cistern::app
