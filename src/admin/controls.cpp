// PAUSE, RESUME and KILL.
#include <spdlog/spdlog.h>

#include <algorithm>
#include <thread>

#include "admin/proxy_view.hpp"

namespace cistern::admin {
namespace {

using rules::Mistake;

// The connections that a command is about: those of some backends, to one database or to all.
struct Target {
  std::vector<net::Hosts*> backends;
  pool::Quota::Databases databases;

  [[nodiscard]] std::vector<std::shared_ptr<pool::Quota>> quotas() const {
    std::vector<std::shared_ptr<pool::Quota>> all;
    for (const net::Hosts* backend : backends)
      all.insert(all.end(), backend->quotas().begin(), backend->quotas().end());
    return all;
  }
  [[nodiscard]] bool has(const session::Summary& client) const {
    const auto is_its_backend = [&](const net::Hosts* backend) { return backend->config.name == client.backend; };
    return std::ranges::any_of(backends, is_its_backend) && (!databases || *databases == client.database);
  }
};

Target backend_named(const ProxyView& proxy, const std::string& name) {
  for (net::Hosts* backend : proxy.hosts) {
    if (backend->config.name == name) return {{backend}};
  }
  throw Mistake("no backend is named " + rules::quote(name) + "; see SELECT name FROM backends");
}

Target database_named(const ProxyView& proxy, const std::string& name) {
  return {proxy.hosts, name.empty() ? std::nullopt : std::optional(name)};
}

// A PAUSE of a mistyped name would seem to have worked.
Target database_in_use(const ProxyView& proxy, const std::string& name) {
  const auto uses_it = [&](const net::Hosts* backend) {
    return backend->config.database == name ||
           std::ranges::any_of(backend->pools(), [&](const auto& each) { return std::get<1>(each.first) == name; });
  };
  if (!name.empty() && std::ranges::none_of(proxy.hosts, uses_it) &&
      std::ranges::count(proxy.clients(), name, &session::Summary::database) == 0)
    throw Mistake("no client uses a database named " + rules::quote(name) + "; see SELECT database FROM connections");
  return database_named(proxy, name);
}

void pause(const ProxyView& proxy, const Target& target, const std::atomic<bool>& closing) {
  constexpr std::chrono::milliseconds interval{10};
  if (!proxy.settings.checks_logins())
    throw Mistake("a relayed client cannot outlive its server connection; start Cistern with --pool-size");
  const auto quotas = target.quotas();
  for (const auto& quota : quotas) quota->pause(target.databases);
  spdlog::info("the console has paused {}", target.databases ? rules::quote(*target.databases) : "every database");
  const auto deadline = std::chrono::steady_clock::now() + proxy.settings.pool_wait;
  for (;; std::this_thread::sleep_for(interval)) {
    std::size_t open = 0;
    for (const auto& quota : quotas) open += quota->open(target.databases);
    if (open == 0) return;
    if (!closing && std::chrono::steady_clock::now() < deadline) continue;
    throw Mistake("the pause has begun, but transactions or pins still hold " + std::to_string(open) +
                  " of the server connections; see SELECT * FROM connections, and send KILL CLIENT id, PAUSE again or "
                  "RESUME");
  }
}

void resume(const Target& target) {
  for (const auto& quota : target.quotas()) {
    if (!quota->resume(target.databases)) throw Mistake("every database is paused; send RESUME without a name");
  }
  spdlog::info("the console has resumed {}", target.databases ? rules::quote(*target.databases) : "every database");
}

void kill_all(const ProxyView& proxy, const Target& target) {
  const std::size_t killed = proxy.kill_clients([&](const session::Summary& client) { return target.has(client); });
  for (const auto& quota : target.quotas()) quota->close_idle_links(target.databases);
  spdlog::info("the console has disconnected {} clients", killed);
}

void kill_client(const ProxyView& proxy, const std::string& id) {
  if (proxy.kill_clients([&](const session::Summary& client) { return std::to_string(client.id) == id; }) == 0)
    throw Mistake("no client has the id " + rules::quote(id) + "; see SELECT id FROM connections");
}

}  // namespace

void add_controls(CommandRegistry& registry, ProxyView& proxy, const std::atomic<bool>& closing) {
  using Name = const std::string&;
  const auto add = [&](const char* syntax, const char* help, std::function<void(Name)> act) {
    registry.commands.push_back(
        {syntax, help, Command::Effect::acts, action([act = std::move(act)](auto arguments) { act(arguments[0]); })});
  };
  add("PAUSE BACKEND name", "The next, for one backend",
      [&](Name name) { pause(proxy, backend_named(proxy, name), closing); });
  add("PAUSE [database]", "Holds statements back, and returns once every server connection is closed",
      [&](Name name) { pause(proxy, database_in_use(proxy, name), closing); });
  add("RESUME BACKEND name", "The next, for one backend", [&](Name name) { resume(backend_named(proxy, name)); });
  add("RESUME [database]", "Ends a pause", [&](Name name) { resume(database_named(proxy, name)); });
  add("KILL CLIENT id", "Disconnects one client", [&](Name id) { kill_client(proxy, id); });
  add("KILL BACKEND name", "The next, for one backend",
      [&](Name name) { kill_all(proxy, backend_named(proxy, name)); });
  add("KILL database", "Disconnects its clients, and closes its server connections", [&](Name name) {
    // As MySQL's users would write it.
    const bool is_id = name.find_first_not_of("0123456789") == std::string::npos;
    is_id ? kill_client(proxy, name) : kill_all(proxy, database_in_use(proxy, name));
  });
}

}  // namespace cistern::admin
