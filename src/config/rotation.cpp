#include "config/rotation.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "config/files.hpp"
#include "rules/mistake.hpp"

namespace cistern::config {
namespace {

// Returns whether anything changed.
bool copy_login(const auto& from, const auto& to) {
  const bool new_user = to.user.set(from.user.get());
  return to.password.set(from.password.get()) || new_user;
}

// A login that comes with another address is meant for another server, and must not be sent to this one.
void copy_logins(const Settings& fresh, const Settings& running) {
  for (const Backend& backend : running.backends) {
    const auto same = std::ranges::find(fresh.backends, backend.name, &Backend::name);
    if (same == fresh.backends.end() || same->server != backend.server) {
      throw rules::Mistake("the backend " + rules::quote(backend.name) + " has changed, which takes a restart");
    }
    if (copy_login(*same, backend)) spdlog::info("{}: the monitor has a new login", backend.name);
  }
  if (running.redis && fresh.redis && running.redis->servers == fresh.redis->servers) {
    const bool for_sentinels = running.redis->sentinel_password.set(fresh.redis->sentinel_password.get());
    if (copy_login(*fresh.redis, *running.redis) || for_sentinels) spdlog::info("there is a new login for Redis");
  }
  for (const auto password : {&Settings::admin_password, &Settings::viewer_password}) {
    if (!(fresh.*password).empty() && (running.*password).set((fresh.*password).get()))
      spdlog::info("the console has a new password");
  }
}

}  // namespace

void Rotation::poll(bool at_once) {
  if (settings_.sources.empty()) return;
  for (const Backend& backend : settings_.backends) at_once = backend.password.take_refusal() || at_once;
  if (settings_.redis) at_once = settings_.redis->password.take_refusal() || at_once;
  const std::string version = files_version(settings_.sources);
  if (std::exchange(version_read_, version) == version && !at_once) return;
  try {
    copy_logins(reread_(), settings_);
    last_mistake_.clear();
  } catch (const rules::Mistake& mistake) {
    if (std::exchange(last_mistake_, mistake.what()) != mistake.what())
      spdlog::error("the old logins stay in force: {}", last_mistake_);
  }
}

}  // namespace cistern::config
