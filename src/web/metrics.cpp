#include "web/metrics.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "catalog/statement_count.hpp"

namespace cistern::web {
namespace {

using stats::Outcome;

double seconds(std::uint64_t microseconds) { return static_cast<double>(microseconds) / 1e6; }

std::string pair(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : value) {
    if (letter == '"' || letter == '\\' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

std::string label(std::string_view name, std::string_view value) { return '{' + pair(name, value) + '}'; }

class Page {
 public:
  explicit Page(const admin::ProxyView& proxy) : proxy_(proxy) {}

  void family(std::string_view name, std::string_view help) {
    name_ = fmt::format("cistern_{}", name);
    const char* const otherwise = name.ends_with("duration_seconds") ? "histogram" : "gauge";
    text_ +=
        fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, name.ends_with("_total") ? "counter" : otherwise);
  }

  void sample(std::string_view suffix, auto value) { text_ += fmt::format("{}{} {}\n", name_, suffix, value); }

  void one(std::string_view name, std::string_view help, auto value) {
    family(name, help);
    sample("", value);
  }

  // `value` takes a backend's place in the settings.
  void by_backend(std::string_view name, std::string_view help, const std::function<double(std::size_t)>& value) {
    family(name, help);
    for (std::size_t index = 0; index < proxy_.backends.size(); ++index)
      sample(label("backend", proxy_.backends[index]->name), value(index));
  }

  void histogram(std::string_view name, std::string_view help, const stats::Histogram& histogram) {
    family(name, help);
    std::uint64_t count = 0;
    for (std::size_t index = 0; index < histogram.counts.size(); ++index) {
      const auto& bounds = stats::Histogram::bounds;
      sample("_bucket" + label("le", index < bounds.size() ? fmt::to_string(seconds(bounds.at(index))) : "+Inf"),
             count += histogram.counts.at(index));
    }
    sample("_sum", seconds(histogram.sum));
    sample("_count", count);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  const admin::ProxyView& proxy_;
  std::string name_;
  std::string text_;
};

void add_traffic(Page& page, const admin::ProxyView& proxy) {
  stats::Totals totals;
  stats::Latencies latencies;
  proxy.visit_recorders([&](stats::Recorder& recorder) {
    totals += recorder.totals();
    latencies.database += recorder.latencies().database;
    latencies.waiting += recorder.latencies().waiting;
  });
  page.one("hits_total", "Reads answered from the cache.", totals[Outcome::hit].calls);
  page.one("misses_total", "Reads that ran on the database and were stored.", totals[Outcome::miss].calls);
  page.one("merged_waits_total", "Reads answered by another client's query.", totals[Outcome::merged].calls);
  page.one("stale_answers_total", "Reads answered past their TTL.", totals[Outcome::stale].calls);
  page.one("local_answers_total", "Settings, transaction commands and preparations answered without the database.",
           totals.local_answers);
  page.family("bypasses_total", "Statements that ran on the database and were not stored.");
  for (std::size_t reason = 1; reason < analysis::reason_count; ++reason)
    page.sample(label("reason", analysis::explain(static_cast<analysis::Reason>(reason)).name),
                totals.by_reason.at(reason));
  page.family("added_statements_total", "Statements that Cistern sent beside those that it relayed at once.");
  page.sample(label("kind", "own"), totals.added.own);
  page.sample(label("kind", "sent_later"), totals.added.sent_later);
  page.sample(label("kind", "monitor"), catalog::monitor_statements.load());
  const auto mismatches = [&](stats::FoundBy found_by) {
    std::uint64_t sum = 0;
    for (const policy::Backend* backend : proxy.backends) sum += backend->mismatches.total(found_by);
    return sum;
  };
  page.one("verify_mismatches_total", "Would-be hits that differed from the database's answer.",
           mismatches(stats::FoundBy::verify));
  page.one("expiry_mismatches_total", "Expired results that had changed with no write to explain it.",
           mismatches(stats::FoundBy::expiry));
  page.one("saved_seconds_total", "Database time that the cache has saved.", seconds(totals.served().microseconds));
  page.histogram("database_duration_seconds", "Time that statements took on the database.", latencies.database);
  page.histogram("wait_duration_seconds", "Time that statements waited inside Cistern, if they did.",
                 latencies.waiting);
}

void add_memory(Page& page, const admin::ProxyView& proxy) {
  const cache::Store::Usage usage = proxy.store.usage();
  page.one("entries", "Results in memory.", usage.entries);
  page.one("memory_used_bytes", "Memory that results take.", usage.bytes);
  page.one("memory_limit_bytes", "The value of --memory.", proxy.settings.memory);
  page.one("memory_pinned_bytes", "Memory that pinned results take.", usage.pinned_bytes);
  page.one("evictions_total", "Results dropped to make room.", usage.evictions);
  page.one("pins_refused_total", "Results left unpinned because --pin-memory was full.", usage.pins_refused);
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  page.one("resident_bytes", "The process's resident memory.", pages * sysconf(_SC_PAGESIZE));
}

void add_status(Page& page, const admin::ProxyView& proxy) {
  std::vector<admin::BackendStatus> all(proxy.monitors.size());
  std::ranges::transform(proxy.monitors, all.begin(), &admin::Monitors::status);
  page.by_backend("database_up", "1 while the database answers the monitor.",
                  [&](std::size_t index) { return all[index].database_up; });
  page.by_backend("caching", "1 while hits can be served.", [&](std::size_t index) { return all[index].is_caching(); });
  page.family("caching_stopped", "1 for the cause, while cistern_caching is 0.");
  for (std::size_t index = 0; index < all.size(); ++index) {
    if (all[index].is_caching()) continue;
    page.sample(fmt::format("{{{},{}}}", pair("backend", proxy.backends[index]->name),
                            pair("cause", explain(all[index].cause).name)),
                1);
  }
}

void add_connections(Page& page, const admin::ProxyView& proxy) {
  const std::vector<session::Summary> clients = proxy.clients();
  page.by_backend("clients", "Connected clients.", [&](std::size_t index) {
    return std::ranges::count(clients, proxy.backends[index]->name, &session::Summary::backend);
  });
  const auto pooled = [&](auto member) {
    return [&proxy, member](std::size_t index) {
      std::size_t sum = 0;
      for (const auto& [key, pool] : proxy.hosts[index]->pools()) sum += pool->usage().*member;
      return sum;
    };
  };
  page.by_backend("pool_open_connections", "Server connections of Cistern's own.", pooled(&net::Pool::Usage::open));
  page.by_backend("pool_idle_connections", "Those that are not lent.", pooled(&net::Pool::Usage::idle));
  page.by_backend("pool_pinned_connections", "Those that a client cannot give back.",
                  pooled(&net::Pool::Usage::pinned));
  page.by_backend("pool_waiting_clients", "Clients that wait for one.", pooled(&net::Pool::Usage::waiting));
}

void add_fleet(Page& page, const admin::ProxyView& proxy) {
  const std::vector<fleet::Peer> peers = proxy.hub->peers();
  page.one("redis_up", "1 while Redis answers.",
           std::ranges::all_of(peers, &std::string::empty, &fleet::Peer::error) ? 1 : 0);
  page.by_backend("fleet_members", "Instances in the fleet.", [&](std::size_t index) {
    return std::ranges::count(peers, proxy.backends[index]->name, &fleet::Peer::backend);
  });
  page.by_backend("fleet_lag_seconds", "The age of the oldest heartbeat in Redis.", [&](std::size_t index) {
    std::int64_t most = 0;
    for (const fleet::Peer& peer : peers) {
      if (peer.backend == proxy.backends[index]->name) most = std::max(most, peer.lag.value_or(0));
    }
    return seconds(most * 1000);
  });
}

void add_background(Page& page, const admin::ProxyView& proxy) {
  if (proxy.scheduler != nullptr) {
    const refresh::Scheduler::Usage jobs = proxy.scheduler->usage();
    page.one("jobs_queued", "Background queries that wait.", jobs.queued);
    page.one("jobs_failed_total", "Background queries that failed.", jobs.failed);
  }
  if (proxy.settings.feed == config::FeedMode::off) return;
  page.by_backend("feed_lag_seconds", "Time since the slowest change feed was shown to be current.",
                  [&](std::size_t index) {
                    std::chrono::duration<double> most{};
                    for (const changes::FeedStatus& feed : proxy.monitors[index].follower->status()) {
                      if (feed.lag) most = std::max<decltype(most)>(most, *feed.lag);
                      if (!feed.lag && feed.state == changes::FeedStatus::State::failed)
                        most = std::chrono::steady_clock::now() - proxy.started;
                    }
                    return most.count();
                  });
  page.by_backend("feeds_unavailable", "Databases that are cached without the change feed, since it cannot run.",
                  [&](std::size_t index) {
                    return std::ranges::count(proxy.monitors[index].follower->status(),
                                              changes::FeedStatus::State::unavailable, &changes::FeedStatus::state);
                  });
  page.by_backend("unpredicted_commits_total", "Commits through Cistern that wrote a table which it had not predicted.",
                  [&](std::size_t index) { return proxy.monitors[index].follower->unpredicted_commits(); });
}

}  // namespace

std::string metrics(const admin::ProxyView& proxy) {
  Page page(proxy);
  page.family("build_info", "Always 1.");
  page.sample(label("version", CISTERN_VERSION), 1);
  page.one("rules_file_faulty", "1 while the rules file cannot be put in force.",
           proxy.rule_manager.status().error.empty() ? 0 : 1);
  add_traffic(page, proxy);
  add_memory(page, proxy);
  add_status(page, proxy);
  add_connections(page, proxy);
  if (proxy.hub != nullptr) add_fleet(page, proxy);
  add_background(page, proxy);
  return page.text();
}

}  // namespace cistern::web
