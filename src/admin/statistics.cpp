// The tables about the process, its clients and its servers.
#include <algorithm>

#include "admin/count_rows.hpp"
#include "admin/proxy_view.hpp"
#include "catalog/statement_count.hpp"
#include "rules/quantity.hpp"

namespace cistern::admin {
namespace {

Rows rule_stats(const ProxyView& proxy) {
  stats::Report report = proxy.report();
  Rows rows;
  const Draft current = proxy.rule_manager.current();
  const Draft saved = proxy.rule_manager.saved();
  std::map<std::string_view, const rules::Rule*> in_file;
  for (const rules::Rule& rule : saved->rules()) in_file[rule.name] = &rule;
  const auto add = [&](const std::string& name, bool unsaved) {
    Row& row = rows.emplace_back(with_counts({name}, report.rules[name]));
    row.insert(row.end(), {number(report.rules[name].verified), number(unsaved)});
  };
  for (const rules::Rule& rule : current->rules())
    add(rule.name, in_file[rule.name] == nullptr || *in_file[rule.name] != rule);
  if (const std::string hint(rules::hint_rule); report.rules.contains(hint)) add(hint, false);
  return rows;
}

Rows table_stats(const ProxyView& proxy) {
  Rows rows;
  for (const auto& [key, count] : proxy.report().invalidations) {
    rows.push_back({text_or_null(key.backend), text_or_null(key.database), key.name, number(count)});
  }
  return rows;
}

Rows connections(const ProxyView& proxy) {
  Rows rows;
  for (const session::Summary& client : proxy.clients()) {
    const auto now = std::chrono::steady_clock::now();
    const auto waited = std::chrono::duration_cast<std::chrono::milliseconds>(now - client.waiting_since.value_or(now));
    rows.push_back({client.backend, client.address, text_or_null(client.user), text_or_null(client.database),
                    std::string(client.state), text_or_null(client.pinned), number(client.tls),
                    client.server_connection == 0 ? Cell() : number(client.server_connection),
                    number(client.statements), number(client.hits), number(unix_time(client.connected)),
                    number(client.id), client.digest ? Cell(rules::format_digest(*client.digest)) : Cell(),
                    client.waiting_since ? number(waited.count()) : Cell()});
  }
  return rows;
}

Rows cache_usage(const ProxyView& proxy) {
  const cache::Store::Usage usage = proxy.store.usage();
  return {with_counts({number(usage.entries), number(usage.bytes), number(proxy.settings.memory),
                       number(usage.evictions), number(usage.pinned_bytes), number(usage.pins_refused)},
                      proxy.totals())};
}

Rows backends(const ProxyView& proxy) {
  const std::vector<session::Summary> clients = proxy.clients();
  Rows rows;
  for (const config::Backend& config : proxy.settings.backends) {
    const Monitors& monitors = proxy.monitors[rows.size()];
    const BackendStatus status = monitors.status();
    rows.push_back({config.name, config.engine == Engine::postgres ? "postgres" : "mysql",
                    to_string(config.host(*config.primary)), to_string(config.listen),
                    number(std::ranges::count(clients, config.name, &session::Summary::backend)),
                    number(status.is_caching()), number(status.database_up),
                    status.is_caching() ? Cell() : std::string(explain(status.cause).name),
                    status.is_caching() ? Cell() : status.explanation(), text_or_null(monitors.outside_writes())});
  }
  return rows;
}

Rows hosts(const ProxyView& proxy) {
  Rows rows;
  for (auto monitors = proxy.monitors.begin(); const net::Hosts* backend : proxy.hosts) {
    const std::vector<monitor::Topology::Host> known = backend->topology.hosts();
    for (std::size_t index = 0; index < known.size(); ++index) {
      const monitor::Topology::Host& host = known[index];
      const bool up = host.asked ? host.status.has_value() : monitors->status().database_up;
      const auto lag =
          std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now() - host.as_of);
      const bool is_primary = index == *backend->config.primary;
      rows.push_back({backend->config.name, to_string(backend->config.host(index)), is_primary ? "primary" : "replica",
                      number(up), is_primary || host.as_of == cache::Instant() ? Cell() : number(lag.count()),
                      text_or_null(host.error)});
    }
    ++monitors;
  }
  return rows;
}

Rows pools(const ProxyView& proxy) {
  Rows rows;
  for (const net::Hosts* backend : proxy.hosts) {
    for (const auto& [key, pool] : backend->pools()) {
      const auto& [user, database, host] = key;
      const net::Pool::Usage usage = pool->usage();
      rows.push_back({backend->config.name, to_string(backend->config.host(host)), user, database, number(usage.open),
                      number(usage.idle), number(usage.waiting), number(usage.pinned), number(usage.is_paused)});
    }
  }
  return rows;
}

Rows status(const ProxyView& proxy) {
  const RuleManager::Status file = proxy.rule_manager.status();
  return {{CISTERN_VERSION, number(unix_time(proxy.started)), number(proxy.rule_manager.current()->hints()),
           text_or_null(file.file), number(file.unsaved), text_or_null(file.error)}};
}

Rows savings(const ProxyView& proxy) {
  const stats::Totals totals = proxy.totals();
  const std::uint64_t monitor = catalog::monitor_statements;
  return {{number(totals.served().calls), number(totals.local_answers), number(totals.added.sent_later),
           number(totals.added.own), number(monitor), totals.net_spared(monitor)}};
}

}  // namespace

void add_statistics(CommandRegistry& registry, ProxyView& proxy) {
  const auto add = std::bind_front(add_view, std::ref(registry), std::cref(proxy));
  const std::string counts(count_columns);
  add("savings", "The statements that the database was spared, net",
      "reads_spared:i local_answers:i sent_later:i own_statements:i monitor_statements:i net_spared:i", savings);
  add("rule_stats", "What became of each rule's reads", "name " + counts + " verified:i unsaved:b", rule_stats);
  add("table_stats", "Statements that wrote each table", "backend database name invalidations:i", table_stats);
  add("connections", "The clients",
      "backend address user database state pinned tls:b server_connection:i statements:i hits:i connected:i "
      "id:i digest waiting_ms:i",
      connections);
  add("cache", "Memory in use, and totals since the start",
      "entries:i memory_used:i memory_limit:i evictions:i memory_pinned:i pins_refused:i " + counts, cache_usage);
  add("backends", "The databases", "name engine server listen clients:i caching:b up:b cause detail outside_writes",
      backends);
  add("hosts", "Each database's primary and replicas", "backend host role up:b lag_ms:i error", hosts);
  add("pools", "Shared server connections", "backend host user database open:i idle:i waiting:i pinned:i paused:b",
      pools);
  add("status", "The process and its rules file", "version started:i hints:b rules_file unsaved:b rules_error", status);
  registry.commands.push_back({"RESET STATS", "Empties the statistics of digests, rules and tables",
                               Command::Effect::acts, action([&proxy](auto) {
                                 proxy.visit_recorders(&stats::Recorder::reset);
                                 for (policy::Backend* backend : proxy.backends) backend->mismatches.reset();
                               })});
}

}  // namespace cistern::admin
