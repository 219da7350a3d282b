#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/secret.hpp"
#include "protocol/engine.hpp"

namespace cistern::config {

// A TCP address, or a Unix socket when `path` is set.
struct Address {
  std::string host;
  std::uint16_t port = 0;
  std::string path;

  bool operator==(const Address&) const = default;
};

// `HOST:PORT`, `[IPV6]:PORT` or the socket's path.
std::string to_string(const Address& address);

// How Cistern secures a connection that it opens.
struct Tls {
  enum class Mode : std::uint8_t { disable, prefer, require, verify_ca, verify_full };

  Mode mode = Mode::disable;
  std::string authority;  // A file. Without one, the system's are trusted.
  std::string certificate;
  std::string key;
};

struct Redis {
  std::vector<Address> servers;  // Of a cluster, some of its nodes.
  std::string sentinel;          // The master's name, if `servers` are sentinels.
  Secret sentinel_password;
  Secret user;
  Secret password;
  unsigned database = 0;
  std::string prefix = "cistern";
  Tls tls;
};

struct Backend {
  std::string name;
  Engine engine = Engine::postgres;
  Address server;
  std::vector<Address> other_servers;  // Any of these may be, or become, the writable one.
  Tls tls{.mode = Tls::Mode::prefer};
  Address listen;
  // The monitor's login.
  Secret user;
  Secret password;
  std::string database;
  std::string startup_options;  // PostgreSQL's `options`, for the monitor.
  bool needs_channel_binding = false;
  std::chrono::milliseconds connect_timeout = std::chrono::seconds(10);
  unsigned catalog_connections = 64;  // From `Settings`.
  // Which host is writable now. Copies share it, so that every thread follows a failover.
  std::shared_ptr<std::atomic<std::size_t>> primary = std::make_shared<std::atomic<std::size_t>>(0);
  // How often the host's name has come to mean another server. Shared likewise.
  std::shared_ptr<std::atomic<std::size_t>> moves = std::make_shared<std::atomic<std::size_t>>(0);

  [[nodiscard]] std::size_t host_count() const { return 1 + other_servers.size(); }
  [[nodiscard]] const Address& host(std::size_t index) const {
    return index == 0 ? server : other_servers.at(index - 1);
  }
};

enum class FeedMode : std::uint8_t { off, automatic, required };

// How late another instance's write may be seen.
enum class Consistency : std::uint8_t { bounded, strict, ttl };

struct Settings {
  std::vector<Backend> backends;
  std::optional<std::filesystem::path> rules;
  unsigned threads = 1;
  bool epoll_only = false;
  std::size_t memory = std::size_t{256} << 20U;
  std::size_t max_entry = std::size_t{16} << 20U;                  // Also capped at an eighth of `memory`.
  std::chrono::milliseconds fill_wait = std::chrono::seconds(30);  // How long a miss waits for another's query.
  std::chrono::milliseconds catalog_poll = std::chrono::seconds(1);
  unsigned catalog_connections = 64;
  std::string log_level = "info";
  unsigned max_clients = 10'000;

  std::optional<std::filesystem::path> tls_cert;
  std::optional<std::filesystem::path> tls_key;
  bool require_tls = false;
  std::optional<std::filesystem::path> users;
  unsigned pool_size = 0;  // Zero gives each client a connection of its own.
  std::chrono::milliseconds pool_wait = std::chrono::seconds(30);
  unsigned pool_reserve = 4;
  std::chrono::milliseconds pool_idle_timeout = std::chrono::minutes(1);
  std::chrono::milliseconds pool_lifetime = std::chrono::hours(1);
  unsigned max_database_connections = 0;  // Zero for no cap, like the next.
  unsigned max_server_connections = 0;
  std::string auth_query;  // Empty for the usual one.
  std::chrono::milliseconds replica_lag = std::chrono::seconds(1);

  std::size_t pin_memory = std::size_t{64} << 20U;
  unsigned refresh_jobs = 4;
  FeedMode feed = FeedMode::automatic;
  std::string publication;

  std::optional<Address> http;
  bool json_log = false;
  std::chrono::milliseconds drain_timeout = std::chrono::seconds(25);
  std::optional<std::chrono::milliseconds> shutdown_delay;

  std::optional<Redis> redis;
  Consistency consistency = Consistency::bounded;
  std::chrono::milliseconds max_lag{100};

  std::optional<Address> admin_postgres;
  std::optional<Address> admin_mysql;
  Secret admin_password;
  Secret viewer_password;  // Empty if there is no such account.

  std::vector<std::filesystem::path> sources;  // The configuration file, and the files that variables name.

  // Otherwise logins are relayed.
  [[nodiscard]] bool checks_logins() const { return users || pool_size > 0; }
  [[nodiscard]] bool has_console() const { return admin_postgres || admin_mysql || (http && !admin_password.empty()); }
};

}  // namespace cistern::config
