// Cistern's statistics under ProxySQL's names.
#include "admin/site.hpp"
#include "rules/quantity.hpp"

namespace cistern::admin {
namespace {

using observe::Outcome;

// A digest has a row for what the database answered, and one in hostgroup -1 for its hits.
Rows query_digests(const observe::Report& report) {
  Rows rows;
  for (const auto& [key, counts] : report.digests) {
    for (const bool hits : {false, true}) {
      const observe::Traffic traffic = hits ? counts.served() : counts.relayed();
      if (traffic.calls == 0) continue;
      const auto of_database = [hits](std::uint64_t value) { return number(hits ? 0 : value); };
      rows.push_back({number(hits ? -1 : 0), key.database, key.user, "", rules::format_digest(key.digest),
                      rules::compact(counts.text), number(traffic.calls), number(unix_time(counts.first_seen)),
                      number(unix_time(counts.last_seen)), of_database(traffic.microseconds),
                      of_database(counts.fastest), of_database(counts.slowest), of_database(counts.affected),
                      number(traffic.rows)});
    }
  }
  return rows;
}

Rows globals(const Site& site) {
  const cache::Store::Usage usage = site.store.usage();
  observe::Totals totals;
  site.visit_recorders([&](observe::Recorder& recorder) { totals += recorder.totals(); });
  const observe::Traffic& stored = totals[Outcome::miss];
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

Rows rule_hits(const Site& site, const Draft& draft) {
  observe::Report report = site.report();
  Rows rows;
  for (const rules::Rule& rule : draft->rules()) {
    if (rule.rule_id && rule.enabled) rows.push_back({*rule.rule_id, number(report.rules[rule.name].all().calls)});
  }
  return rows;
}

}  // namespace

void add_proxysql_statistics(Menu& menu, Site& site) {
  const Columns digest_columns = columns_of(
      "hostgroup:i schemaname username client_address digest digest_text count_star:i first_seen:i last_seen:i "
      "sum_time:i min_time:i max_time:i sum_rows_affected:i sum_rows_sent:i");
  Columns global_columns = columns_of("Variable_Name Variable_Value");
  global_columns.front().constraint = "COLLATE NOCASE";
  menu.tables.insert(
      menu.tables.end(),
      {{"stats_mysql_query_digest", "ProxySQL's form of digests", digest_columns,
        [&site](const Draft&) { return query_digests(site.report()); }},
       {.name = "stats_mysql_query_digest_reset",
        .help = "The same, and reading it empties both",
        .columns = digest_columns,
        .fill = [&site](const Draft&) { return query_digests(site.report(&observe::Recorder::reset_digests)); },
        .reading_resets = true},
       {"stats_mysql_global", "ProxySQL's form of cache", global_columns,
        [&site](const Draft&) { return globals(site); }},
       {"stats_mysql_query_rules", "Reads that each rule_id decided", columns_of("rule_id:i hits:i"),
        [&site](const Draft& draft) { return rule_hits(site, draft); }}});
  menu.commands.push_back({"PROXYSQL FLUSH QUERY CACHE", "The same as FLUSH CACHE", Command::Effect::acts,
                           action([&site](auto) { flush_everything(site); })});
}

}  // namespace cistern::admin
