#pragma once

#include <deque>
#include <map>
#include <tuple>

#include "config/watched.hpp"
#include "monitor/topology.hpp"
#include "net/connect_limiter.hpp"
#include "pool/logins.hpp"
#include "pool/pool.hpp"
#include "tls/context.hpp"

namespace cistern::net {

class ServerLink;
class Worker;
using Pool = pool::Pool<ServerLink, Worker>;

// A backend's servers, with what all threads share about connections to them. Thread-safe.
class Hosts {
 public:
  using PoolKey = std::tuple<std::string, std::string, std::size_t>;  // User, database and host.

  // `front` is null unless clients are offered TLS. Throws `rules::Mistake`.
  Hosts(const config::Backend& backend, const config::Settings& options, const config::Watched<tls::Context>* front,
        monitor::Topology::Switch on_switch);

  // Without `--pool-size`, each call gives a new one, with room for one link.
  std::shared_ptr<Pool> pool(const policy::Account& account, std::size_t host);
  [[nodiscard]] std::map<PoolKey, std::shared_ptr<Pool>> pools() const;
  [[nodiscard]] const std::vector<std::shared_ptr<pool::Quota>>& quotas() const { return quotas_; }
  // True at most once in ten seconds, for one line in the log.
  bool claim_report_of_pins(cache::Instant now);
  ConnectLimiter& limiter(std::size_t host) { return limiters_[host]; }
  // Before the threads stop, so that none is handed anything afterwards.
  void close();

  const config::Backend& config;
  const config::Settings& settings;
  pool::Logins* logins = nullptr;  // Null when logins are relayed. Set it before any session starts.
  const config::Watched<tls::Context>* const client_tls;
  config::Watched<tls::Context> server_tls;
  // A connection to the primary from before this may lead to a server that the host name has left.
  std::atomic<invalidation::Stamp> moved_at{};
  // The monitor's connection from before this has gone silent while a new one works, and so may any other as old.
  std::atomic<invalidation::Stamp> silent_at{};
  monitor::Topology topology;

 private:
  std::deque<ConnectLimiter> limiters_;
  std::vector<std::shared_ptr<pool::Quota>> quotas_;  // By host.
  mutable std::mutex mutex_;
  cache::Instant next_report_of_pins_;
  std::map<PoolKey, std::weak_ptr<Pool>> pools_;
};

}  // namespace cistern::net
