#include "monitor/server_monitor.hpp"

#include <utility>

#include "catalog/failure.hpp"
#include "catalog/problem_log.hpp"

namespace cistern::monitor {
namespace {

// Every read of a connection to some other server asks for a check.
constexpr std::chrono::milliseconds shortest_pause{20};

}  // namespace

ServerMonitor::ServerMonitor(const config::Backend& config, policy::Backend& backend, CatalogManager& catalog_manager,
                             ServerCheck::OnMove on_move, OnSilence on_silence)
    : name_(config.name),
      catalog_manager_(catalog_manager),
      versions_(backend.versions),
      on_silence_(std::move(on_silence)),
      check_(backend, presences(config), std::move(on_move)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

bool ServerMonitor::hurry(Haste haste) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(haste_, std::max(haste_, haste)) == Haste::none) wake_.notify_one();
  return health_ == Health::working;
}

void ServerMonitor::run(const std::stop_token& stop) {
  catalog::ProblemLog problem_log(name_);
  Haste haste = Haste::none;
  std::optional<invalidation::Stamp> silent_at;
  for (unsigned failures = 0; !stop.stop_requested();) {
    const auto began = catalog::Clock::now();
    try {
      check_.run(catalog_manager_.watched(), began, haste == Haste::to_log_in, stop);
      if (silent_at) on_silence_(*std::exchange(silent_at, {}));
      failures = 0;
      health_ = Health::working;
      problem_log.report({});
    } catch (const std::exception& error) {
      const auto* const failure = dynamic_cast<const catalog::Failure*>(&error);
      const bool is_down = failure != nullptr && failure->kind() == catalog::Failure::Kind::unreachable;
      if (is_down && failures == 0 && catalog::Clock::now() - began >= catalog::check_grace) {
        versions_.touch({});
        silent_at = versions_.now();
      }
      // One failure is often just a connection that the server ended.
      if (failures++ > 0 && !stop.stop_requested()) {
        health_ = is_down ? Health::down : Health::refused;
        problem_log.report({std::string("cannot check the server: ") + error.what()});
      }
    }
    std::unique_lock lock(mutex_);
    const auto least = failures == 0 ? shortest_pause : backoff(failures - 1, check_interval);
    wake_.wait_until(lock, stop, began + least, [] { return false; });
    if (failures == 0) wake_.wait_until(lock, stop, began + check_interval, [this] { return haste_ != Haste::none; });
    haste = std::exchange(haste_, Haste::none);
  }
}

catalog::Finding inspect(const config::Backend& backend) {
  try {
    // It states no database, so no live instance stops for it.
    const Instance self{"check", 0, Databases::value_type()};
    const std::unique_ptr<Presence> presence = presences(backend)({});
    presence->state(self.facts());
    const std::size_t count = presence->look(self.questions()).others.size();
    return {catalog::Finding::Level::ok,
            "instances can find each other; running on this server now: " + std::to_string(count)};
  } catch (const catalog::Failure& failure) {
    return {
        catalog::Finding::Level::fault,
        catalog::one_line(std::string("instances cannot find each other, so nothing is cached: ") + failure.what())};
  }
}

}  // namespace cistern::monitor
