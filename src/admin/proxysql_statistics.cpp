// Cistern's statistics under ProxySQL's names.
#include "admin/proxy_view.hpp"
#include "rules/quantity.hpp"

namespace cistern::admin {
namespace {

using stats::Outcome;

// A digest has a row for what the database answered, and one in hostgroup -1 for its hits.
Rows query_digests(const stats::Report& report) {
  Rows rows;
  for (const auto& [key, counts] : report.digests) {
    for (const bool hits : {false, true}) {
      const stats::Traffic traffic = hits ? counts.served() : counts.relayed();
      if (traffic.calls == 0) continue;
      const auto of_database = [hits](std::uint64_t value) { return number(hits ? 0 : value); };
      rows.push_back({number(hits ? -1 : 0), key.database, key.user, "", rules::format_digest(key.digest),
                      counts.proxysql_text, number(traffic.calls), number(unix_time(counts.first_seen)),
                      number(unix_time(counts.last_seen)), of_database(traffic.microseconds),
                      of_database(counts.fastest), of_database(counts.slowest), of_database(counts.affected),
                      number(traffic.rows)});
    }
  }
  return rows;
}

Rows globals(const ProxyView& proxy) {
  const cache::Store::Usage usage = proxy.store.usage();
  const stats::Totals totals = proxy.totals();
  const stats::Traffic& stored = totals[Outcome::miss];
  const std::uint64_t kept = std::min<std::uint64_t>(usage.entries, stored.calls);
  return {{"Query_Cache_Memory_bytes", number(usage.bytes)},
          {"Query_Cache_count_GET", number(totals.served().calls + stored.calls)},
          {"Query_Cache_count_GET_OK", number(totals.served().calls)},
          {"Query_Cache_count_SET", number(stored.calls)},
          {"Query_Cache_bytes_IN", number(stored.bytes)},
          {"Query_Cache_bytes_OUT", number(totals.served().bytes)},
          {"Query_Cache_Purged", number(stored.calls - kept)},
          {"Query_Cache_Entries", number(usage.entries)},
          {"Questions", number(totals.all().calls)}};
}

Rows rule_hits(const ProxyView& proxy, const Draft& draft) {
  stats::Report report = proxy.report();
  Rows rows;
  for (const rules::Rule& rule : draft->rules()) {
    if (rule.rule_id && rule.enabled) rows.push_back({*rule.rule_id, number(report.rules[rule.name].all().calls)});
  }
  return rows;
}

Rows process_list(const ProxyView& proxy) {
  std::map<std::uint64_t, std::string> texts;
  for (const auto& [key, counts] : proxy.report().digests) texts.emplace(key.digest, counts.proxysql_text);
  const auto now = std::chrono::steady_clock::now();
  Rows rows;
  for (const session::Summary& client : proxy.clients()) {
    const auto waited = std::chrono::duration_cast<std::chrono::milliseconds>(now - client.waiting_since.value_or(now));
    rows.push_back({number(client.id), text_or_null(client.user), text_or_null(client.database), number(0),
                    client.digest ? "Query" : "Sleep", number(waited.count()),
                    client.digest ? text_or_null(texts[*client.digest]) : Cell()});
  }
  return rows;
}

void truncate_digests(const ProxyView& proxy, const std::string& table) {
  const std::string name = rules::lower_case(table.substr(table.find('.') + 1));
  if (name != "stats_mysql_query_digest" && name != "stats_mysql_query_digest_reset")
    throw rules::Mistake("TRUNCATE takes only stats_mysql_query_digest, and not " + rules::quote(table));
  proxy.visit_recorders(&stats::Recorder::reset_digests);
}

}  // namespace

void add_proxysql_statistics(CommandRegistry& registry, ProxyView& proxy) {
  const Columns digest_columns = columns_of(
      "hostgroup:i schemaname username client_address digest digest_text count_star:i first_seen:i last_seen:i "
      "sum_time:i min_time:i max_time:i sum_rows_affected:i sum_rows_sent:i");
  Columns global_columns = columns_of("Variable_Name Variable_Value");
  global_columns.front().constraint = "COLLATE NOCASE";
  registry.tables.insert(
      registry.tables.end(),
      {{"stats_mysql_query_digest", "ProxySQL's form of digests", digest_columns,
        [&proxy](const Draft&) { return query_digests(proxy.report()); }},
       {.name = "stats_mysql_query_digest_reset",
        .help = "The same, and reading it empties both",
        .columns = digest_columns,
        .fill = [&proxy](const Draft&) { return query_digests(proxy.report(&stats::Recorder::reset_digests)); },
        .reading_resets = true},
       {"stats_mysql_global", "ProxySQL's form of cache", global_columns,
        [&proxy](const Draft&) { return globals(proxy); }},
       {"stats_mysql_query_rules", "Reads that each rule_id decided", columns_of("rule_id:i hits:i"),
        [&proxy](const Draft& draft) { return rule_hits(proxy, draft); }}});
  registry.commands.push_back({"PROXYSQL FLUSH QUERY CACHE", "The same as FLUSH CACHE", Command::Effect::acts,
                               action([&proxy](auto) { flush_everything(proxy); })});
  registry.commands.push_back({"TRUNCATE [TABLE] table", "Empties stats_mysql_query_digest", Command::Effect::acts,
                               action([&proxy](auto arguments) { truncate_digests(proxy, arguments[0]); })});
  registry.commands.push_back({"SHOW [FULL] PROCESSLIST", "ProxySQL's form of connections", Command::Effect::reads,
                               [&proxy](auto, Draft&) { return process_list(proxy); },
                               columns_of("SessionID:i user db hostgroup:i command time_ms:i info")});
  const config::Settings& settings = proxy.settings;
  registry.variables = {{"mysql-max_connections", std::to_string(settings.max_clients)},
                        {"mysql-multiplexing", settings.pool_size > 0 ? "true" : "false"},
                        {"mysql-query_cache_size_MB", std::to_string(settings.memory >> 20U)},
                        {"mysql-query_cache_stores_empty_result", "true"},
                        {"mysql-query_digests", "true"},
                        {"mysql-threads", std::to_string(settings.threads)}};
}

}  // namespace cistern::admin
