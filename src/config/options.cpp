#include "config/options.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "config/address.hpp"
#include "rules/mistake.hpp"
#include "rules/quantity.hpp"

namespace cistern::config {
namespace {

using rules::Mistake;

template <auto member, unsigned most, unsigned least = 1>
void set_count(Settings& settings, const Input& input) {
  settings.*member = rules::parse_count(input.text, least, most);
}

// The floor catches a forgotten unit.
template <auto member, std::size_t least_kilobytes>
void set_size(Settings& settings, const Input& input) {
  settings.*member = rules::parse_size(input.text);
  if (settings.*member < least_kilobytes * 1024) {
    throw Mistake(rules::quote(input.text) + " is under the least size, " + std::to_string(least_kilobytes) +
                  R"(KB; write a number and a unit, as in "256MB")");
  }
}

template <auto member>
void set_duration(Settings& settings, const Input& input) {
  settings.*member = rules::parse_duration(input.text);
  if ((settings.*member).count() == 0) throw Mistake("the least is 1ms");
}

template <auto member>
void set_path(Settings& settings, const Input& input) {
  settings.*member = input.base / input.text;
}

template <auto member>
void set_address(Settings& settings, const Input& input) {
  settings.*member = parse_address(input.text, input.base);
}

template <auto member>
void set_text(Settings& settings, const Input& input) {
  settings.*member = input.text;
}

template <auto member>
void set_secret(Settings& settings, const Input& input) {
  (settings.*member).set(std::string(input.text));
}

bool parse_switch(const Input& input) {
  constexpr std::array<std::string_view, 8> words{"false", "true", "off", "on", "no", "yes", "0", "1"};
  const std::string word = rules::lower_case(rules::trim(input.text));
  const auto* const found = std::ranges::find(words, word);
  if (found == words.end()) throw Mistake(rules::unknown("value", word, words));
  return (found - words.begin()) % 2 == 1;
}

template <auto member>
void set_switch(Settings& settings, const Input& input) {
  settings.*member = parse_switch(input);
}

void set_feed(Settings& settings, const Input& input) {
  settings.feed = parse_switch(input) ? FeedMode::required : FeedMode::off;
}

void set_log_level(Settings& settings, const Input& input) {
  constexpr std::array<std::string_view, 5> levels{"debug", "info", "warn", "error", "off"};
  std::string level = rules::lower_case(rules::trim(input.text));
  if (level == "warning") level = "warn";
  if (std::ranges::count(levels, level) == 0) throw Mistake(rules::unknown("level", level, levels));
  settings.log_level = level;
}

void set_log_format(Settings& settings, const Input& input) {
  constexpr std::array<std::string_view, 2> formats{"text", "json"};
  const std::string format = rules::lower_case(rules::trim(input.text));
  if (std::ranges::count(formats, format) == 0) throw Mistake(rules::unknown("format", format, formats));
  settings.json_log = format == "json";
}

void set_redis(Settings& settings, const Input& input) { settings.redis = parse_redis_url(input.text); }

void set_consistency(Settings& settings, const Input& input) {
  constexpr std::array<std::string_view, 3> modes{"bounded", "strict", "ttl"};
  const std::string mode = rules::lower_case(rules::trim(input.text));
  const auto* const found = std::ranges::find(modes, mode);
  if (found == modes.end()) throw Mistake(rules::unknown("mode", mode, modes));
  settings.consistency = static_cast<Consistency>(found - modes.begin());
}

void set_max_lag(Settings& settings, const Input& input) {
  settings.max_lag = rules::parse_duration(input.text);
  if (settings.max_lag < std::chrono::milliseconds(20))
    throw Mistake("the least is 20ms; for no lag, use --consistency strict");
}

void set_shutdown_delay(Settings& settings, const Input& input) {
  settings.shutdown_delay = input.text == "0" ? std::chrono::milliseconds() : rules::parse_duration(input.text);
}

void set_name(Backend& backend, const Input& input) { backend.name = input.text; }
void set_url(Backend& backend, const Input& input) { parse_backend_url(input.text, backend); }
void set_listen(Backend& backend, const Input& input) { backend.listen = parse_address(input.text, input.base); }

constexpr std::array table{
    Option{"backend", "URL", "The database and the monitor's login: postgres://USER:PASSWORD@HOST/DB or mysql://...",
           nullptr, set_url},
    Option{"listen", "ADDRESS", "Where clients connect: HOST:PORT or a Unix socket's path", nullptr, set_listen},
    Option{"rules", "FILE", "The rules file; without one nothing is cached", set_path<&Settings::rules>},
    Option{"threads", "N", "Threads that serve clients (default: one for each core, at most 4)",
           set_count<&Settings::threads, 256>},
    Option{"epoll", switched, "Use epoll, even where io_uring is allowed", set_switch<&Settings::epoll_only>},
    Option{"memory", "SIZE", "Memory for cached results (default: 256MB, or a third of a container's limit)",
           set_size<&Settings::memory, 64>},
    Option{"max_entry", "SIZE", "Largest result to cache, up to an eighth of the memory (default: 16MB)",
           set_size<&Settings::max_entry, 1>},
    Option{"max_clients", "N", "Most clients connected at once (default: 10000)",
           set_count<&Settings::max_clients, 1'000'000>},
    Option{"fill_wait", "DURATION", "How long a miss waits for another client's identical query (default: 30s)",
           set_duration<&Settings::fill_wait>},
    Option{"catalog_poll", "DURATION", "How often to look for schema changes made outside Cistern (default: 1s)",
           set_duration<&Settings::catalog_poll>},
    Option{"catalog_connections", "N", "Most connections that read PostgreSQL databases' catalogs (default: 64)",
           set_count<&Settings::catalog_connections, 2048>},
    Option{"log_level", "LEVEL", "debug, info, warn, error or off (default: info)", set_log_level},
    Option{"tls_cert", "FILE", "The PEM certificate to offer clients", set_path<&Settings::tls_cert>},
    Option{"tls_key", "FILE", "Its key (default: the same file)", set_path<&Settings::tls_key>},
    Option{"require_tls", switched, "Refuse TCP clients that do not use TLS", set_switch<&Settings::require_tls>},
    Option{"users", "FILE", "Check logins against this file, and own the server connections",
           set_path<&Settings::users>},
    Option{"pool_size", "N", "Server connections for each user and database", set_count<&Settings::pool_size, 10'000>},
    Option{"pool_wait", "DURATION", "How long a statement waits for one (default: 30s)",
           set_duration<&Settings::pool_wait>},
    Option{"pool_reserve", "N", "Further ones, in place of those that are pinned (default: 4)",
           set_count<&Settings::pool_reserve, 10'000, 0>},
    Option{"pool_idle_timeout", "DURATION", "How long an unused server connection stays open (default: 1m)",
           set_duration<&Settings::pool_idle_timeout>},
    Option{"pool_lifetime", "DURATION", "The age at which a server connection is replaced (default: 1h)",
           set_duration<&Settings::pool_lifetime>},
    Option{"max_database_connections", "N", "Most pooled connections to one database, for all users",
           set_count<&Settings::max_database_connections, 1'000'000>},
    Option{"max_server_connections", "N", "Most pooled connections to one server",
           set_count<&Settings::max_server_connections, 1'000'000>},
    Option{"auth_query", "SQL", "On PostgreSQL without --users, gives the name and the verifier of the user $1",
           set_text<&Settings::auth_query>},
    Option{"replica_lag", "DURATION", "The most that a replica may be behind and get reads (default: 1s)",
           set_duration<&Settings::replica_lag>},
    Option{"pin_memory", "SIZE", "Further memory, for results that a rule pins (default: 64MB)",
           set_size<&Settings::pin_memory, 1>},
    Option{"refresh_jobs", "N", "Background queries that may run at once (default: 4)",
           set_count<&Settings::refresh_jobs, 256>},
    Option{"follow_changes", switched,
           "Require the change feed; --no-follow-changes turns it off (default: on where it can be)", set_feed},
    Option{"publication", "NAME", "On PostgreSQL, follow this publication by pgoutput",
           set_text<&Settings::publication>},
    Option{"redis", "URL", "The Redis that a fleet shares: redis://:PASSWORD@HOST:PORT/DB or rediss://...", set_redis},
    Option{"consistency", "MODE", "For other instances' writes: bounded, strict or ttl (default: bounded)",
           set_consistency},
    Option{"max_lag", "DURATION", "In a bounded fleet, how late another instance's write may be seen (default: 100ms)",
           set_max_lag},
    Option{"admin_postgres", "ADDRESS", "Where psql reaches the console; needs CISTERN_ADMIN_PASSWORD",
           set_address<&Settings::admin_postgres>},
    Option{"admin_mysql", "ADDRESS", "Where the mysql client reaches the console", set_address<&Settings::admin_mysql>},
    Option{"http", "ADDRESS", "Where health checks, metrics and the dashboard are served",
           set_address<&Settings::http>},
    Option{"log_format", "FORMAT", "text or json (default: text)", set_log_format},
    Option{"shutdown_delay", "DURATION", "How long to go on accepting after SIGTERM (default: 5s if /readyz is in use)",
           set_shutdown_delay},
    Option{"drain_timeout", "DURATION", "How long transactions may go on after SIGTERM (default: 25s)",
           set_duration<&Settings::drain_timeout>},
    Option{"admin_password", secret, {}, set_secret<&Settings::admin_password>},
    Option{"viewer_password", secret, {}, set_secret<&Settings::viewer_password>},
};

constexpr std::array backend_table{
    Option{.key = "name", .value_name = "NAME", .set_backend = set_name},
    Option{.key = "url", .value_name = "URL", .set_backend = set_url},
    Option{.key = "listen", .value_name = "ADDRESS", .set_backend = set_listen},
};

}  // namespace

std::span<const Option> options() { return table; }

std::span<const Option> backend_options() { return backend_table; }

std::string flag_name(std::string_view key) {
  std::string name = "--" + std::string(key);
  std::ranges::replace(name, '_', '-');
  return name;
}

std::string variable_name(std::string_view key) {
  std::string name = "CISTERN_" + std::string(key);
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return name;
}

}  // namespace cistern::config
