#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iostream>

#include "app/check_logins.hpp"
#include "app/log.hpp"
#include "app/secrets.hpp"
#include "app/serve.hpp"
#include "catalog/inspect.hpp"
#include "changes/follower.hpp"
#include "config/command.hpp"
#include "fleet/hub.hpp"
#include "monitor/server_monitor.hpp"
#include "monitor/topology.hpp"

namespace cistern {
namespace {

constexpr int exit_mistake = 2;

// What is allowed, but seldom meant.
std::vector<std::string> warnings(const config::Settings& settings, const rules::RuleSet& rule_set) {
  std::vector<std::string> found;
  if (rule_set.rules().empty()) found.emplace_back("there are no rules, so nothing is cached; see --rules");
  for (const rules::Rule& rule : rule_set.rules()) {
    const bool needs_users = rule.to_replica || rule.refresh || rule.stale_if_error.count() > 0 || !rule.warm.empty();
    if (needs_users && !settings.checks_logins())
      found.push_back("rule " + rules::quote(rule.name) +
                      " needs --pool-size or --users for route, refresh, warm and stale_if_error");
    if (!rule.backend || settings.backends.empty()) continue;
    if (std::ranges::count(settings.backends, *rule.backend, &config::Backend::name) > 0) continue;
    found.push_back("rule " + rules::quote(rule.name) + " never matches: no backend is named " +
                    rules::quote(*rule.backend));
  }
  return found;
}

int check(const config::Settings& settings, const rules::RuleSet& rule_set) {
  const std::size_t count = rule_set.rules().size();
  if (settings.rules) {
    std::cout << "ok    " << settings.rules->string() << ": " << count << (count == 1 ? " rule\n" : " rules\n");
  }
  for (const std::string& warning : warnings(settings, rule_set)) std::cout << "warn  " << warning << '\n';
  const app::Secrets secrets(settings);
  const std::shared_ptr<const config::Users> users = secrets.users ? secrets.users->current() : nullptr;
  if (users) std::cout << "ok    " << settings.users->string() << ": " << users->by_name.size() << " users\n";
  if (secrets.certificate) std::cout << "ok    " << settings.tls_cert->string() << ": the key fits the certificate\n";
  bool healthy = true;
  const auto report = [&](const std::string& subject, const catalog::Finding& finding) {
    constexpr std::array marks{"ok    ", "warn  ", "FAIL  "};
    std::cout << marks.at(static_cast<std::size_t>(finding.level)) << subject << ": " << finding.text << '\n'
              << std::flush;
    healthy = healthy && finding.level != catalog::Finding::Level::fault;
  };
  for (const config::Backend& backend : settings.backends) {
    const monitor::Topology topology(backend, settings.replica_lag, [](const auto& change_host) { change_host(); });
    for (std::size_t index = 0; const monitor::Topology::Host& host : topology.hosts()) {
      const std::string name = to_string(backend.host(index++));
      if (!host.error.empty()) report(backend.name, {catalog::Finding::Level::fault, name + ": " + host.error});
    }
    const std::vector<catalog::Finding> findings = catalog::inspect(backend);
    for (const catalog::Finding& finding : findings) report(backend.name, finding);
    // The first says whether the monitor can log in.
    if (findings.front().level == catalog::Finding::Level::fault) continue;
    report(backend.name, monitor::inspect(backend));
    report(backend.name, changes::inspect(backend, settings));
    for (const auto& finding : app::check_logins(backend, settings, users.get())) report(backend.name, finding);
  }
  if (settings.redis) report("redis", fleet::inspect(*settings.redis));
  return healthy ? EXIT_SUCCESS : EXIT_FAILURE;
}

int run(const std::vector<std::string>& arguments) {
  const auto parse = [&] { return config::parse_command(arguments, std::getenv, config::read_cgroup_limits()); };
  const config::Command command = parse();
  if (command.action == config::Action::print) {
    std::cout << command.text;
    return EXIT_SUCCESS;
  }
  const config::Settings& settings = command.settings;
  app::set_up_log(settings);

  admin::RuleManager rules(settings.rules);
  if (command.action == config::Action::check) return check(settings, *rules.current());
  for (const std::string& warning : warnings(settings, *rules.current())) spdlog::warn("{}", warning);
  return app::serve(settings, rules, [&] { return parse().settings; });
}

}  // namespace
}  // namespace cistern

int main(int argc, char** argv) {
  try {
    return cistern::run({argv + 1, argv + argc});
  } catch (const cistern::rules::Mistake& mistake) {
    std::cerr << "cistern: " << mistake.what() << '\n';
    return cistern::exit_mistake;
  } catch (const std::exception& error) {
    std::cerr << "cistern: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
