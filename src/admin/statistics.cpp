// The tables that are only read.
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "admin/proxy_view.hpp"
#include "catalog/failure.hpp"
#include "catalog/loader.hpp"
#include "catalog/row_counts.hpp"
#include "rules/quantity.hpp"
#include "stats/advice.hpp"

namespace cistern::admin {
namespace {

using analysis::Reason;
using stats::Outcome;

constexpr std::string_view count_columns =
    "calls:i hits:i misses:i merged:i stale:i bypasses:i hit_rate:r database_ms:r saved_ms:r rows:i bytes:i";

Cell milliseconds(std::uint64_t microseconds) { return static_cast<double>(microseconds) / 1000; }

Cell rounded(double per_cent) { return std::round(per_cent * 10) / 10; }

Row with_counts(Row row, const stats::Counts& counts) {
  const stats::Traffic all = counts.all();
  const double rate = 100.0 * static_cast<double>(counts.served().calls) / static_cast<double>(all.calls);
  row.insert(row.end(), {number(all.calls), number(counts[Outcome::hit].calls), number(counts[Outcome::miss].calls),
                         number(counts[Outcome::merged].calls), number(counts[Outcome::stale].calls),
                         number(counts[Outcome::bypass].calls), all.calls == 0 ? Cell() : rounded(rate),
                         milliseconds(counts.relayed().microseconds), milliseconds(counts.served().microseconds),
                         number(all.rows), number(all.bytes)});
  return row;
}

Row identify(const stats::DigestKey& key, const stats::DigestCounts& counts) {
  return {key == stats::DigestKey() ? Cell() : rules::format_digest(key.digest), counts.text, text_or_null(key.backend),
          text_or_null(key.database), text_or_null(key.user)};
}

Rows digests(const ProxyView& proxy) {
  Rows rows;
  for (const auto& [key, counts] : proxy.report().digests) {
    Row& row = rows.emplace_back(with_counts(identify(key, counts), counts));
    const auto* const commonest = std::ranges::max_element(counts.by_reason);
    const auto reason = static_cast<Reason>(commonest - counts.by_reason.begin());
    row.insert(row.end(),
               {text_or_null(counts.rule), *commonest == 0 ? Cell() : std::string(analysis::explain(reason).name),
                number(unix_time(counts.first_seen)), number(unix_time(counts.last_seen))});
  }
  return rows;
}

Rows bypasses(const ProxyView& proxy) {
  Rows rows;
  for (const auto& [key, counts] : proxy.report().digests) {
    for (std::size_t reason = 0; reason < analysis::reason_count; ++reason) {
      if (counts.by_reason[reason] == 0) continue;
      const auto& [name, meaning, cure] = analysis::explain(static_cast<Reason>(reason));
      Row& row = rows.emplace_back(identify(key, counts));
      row.insert(row.end(),
                 {std::string(name), number(counts.by_reason[reason]), std::string(meaning), std::string(cure)});
    }
  }
  return rows;
}

Rows full_evictions(const ProxyView& proxy) {
  Rows rows;
  for (const auto& [key, counts] : proxy.report().digests) {
    if (counts.full_evictions == 0) continue;
    Row& row = rows.emplace_back(identify(key, counts));
    row.insert(row.end(), {number(counts.full_evictions), number(unix_time(counts.last_seen))});
  }
  return rows;
}

Rows rule_stats(const ProxyView& proxy) {
  stats::Report report = proxy.report();
  Rows rows;
  const Draft current = proxy.rule_manager.current();
  for (const rules::Rule& rule : current->rules()) rows.push_back(with_counts({rule.name}, report.rules[rule.name]));
  const auto hinted = report.rules.find(std::string(rules::hint_rule));
  if (hinted != report.rules.end()) rows.push_back(with_counts({hinted->first}, hinted->second));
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
  stats::Totals totals;
  proxy.visit_recorders([&](stats::Recorder& recorder) { totals += recorder.totals(); });
  return {with_counts({number(usage.entries), number(usage.bytes), number(proxy.settings.memory),
                       number(usage.evictions), number(usage.pinned_bytes), number(usage.pins_refused)},
                      totals)};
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

Rows advice(const ProxyView& proxy) {
  std::map<std::tuple<std::string, std::string, catalog::Name>, std::uint64_t> sizes;
  bool reachable = true;
  const auto count_rows = [&](const stats::DigestKey& where, const catalog::Name& table) {
    const auto [size, fresh] = sizes.try_emplace({where.backend, where.database, table});
    const auto backend = std::ranges::find(proxy.settings.backends, where.backend, &config::Backend::name);
    try {
      if (fresh && reachable) size->second = catalog::estimate_rows(*backend, where.database, table);
    } catch (const catalog::Failure& failure) {
      reachable = failure.kind() != catalog::Failure::Kind::unreachable;
      spdlog::warn("cannot advise on indexes: {:?}", std::string_view(failure.what()));
    }
    return size->second;
  };
  Rows rows;
  for (const stats::Advice& piece : stats::advise(proxy.report(), *proxy.rule_manager.current(), count_rows)) {
    rows.push_back({piece.kind, piece.digest ? Cell(rules::format_digest(*piece.digest)) : Cell(),
                    text_or_null(piece.digest_text), piece.detail, piece.hit_rate ? rounded(*piece.hit_rate) : Cell(),
                    milliseconds(piece.microseconds), text_or_null(piece.statement)});
  }
  return rows;
}

}  // namespace

std::int64_t unix_time(cache::Instant instant) {
  const auto time = std::chrono::system_clock::now() - (std::chrono::steady_clock::now() - instant);
  return std::chrono::duration_cast<std::chrono::seconds>(time.time_since_epoch()).count();
}

bool ProxyView::has_catalog(std::size_t backend) const {
  return backends[backend]->catalog.watch(catalog::home_database(settings.backends[backend]))->generation() > 0;
}

stats::Report ProxyView::report(void (stats::Recorder::*then)()) const {
  stats::Report sum;
  std::vector<stats::Report> parts;
  visit_recorders([&](stats::Recorder& recorder) {
    parts.push_back(recorder.report());
    if (then != nullptr) (recorder.*then)();
  });
  for (const stats::Report& part : parts) sum += part;
  return sum;
}

void add_statistics(CommandRegistry& registry, ProxyView& proxy) {
  const auto add = [&](const char* name, const char* help, const std::string& columns, Rows (*fill)(const ProxyView&)) {
    registry.tables.push_back({name, help, columns_of(columns), [&proxy, fill](const Draft&) { return fill(proxy); }});
  };
  const std::string identity = "digest digest_text backend database user ";
  const std::string counts(count_columns);
  add("advice", "What is worth caching or fixing", "kind digest digest_text detail hit_rate:r database_ms:r statement",
      advice);
  add("digests", "What became of each kind of statement",
      identity + counts + " rule bypass_reason first_seen:i last_seen:i", digests);
  add("bypasses", "Why each was not cached, and the cure", identity + "reason calls:i meaning cure", bypasses);
  add("full_evictions", "Statements that evicted everything", identity + "calls:i last_seen:i", full_evictions);
  add("rule_stats", "What became of each rule's reads", "name " + counts, rule_stats);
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
                               Command::Effect::acts,
                               action([&proxy](auto) { proxy.visit_recorders(&stats::Recorder::reset); })});
}

}  // namespace cistern::admin
