#pragma once

#include <deque>
#include <map>
#include <tuple>

#include "catalog/topology.hpp"
#include "config/watched.hpp"
#include "net/gate.hpp"
#include "net/pool.hpp"
#include "tls/context.hpp"

namespace cistern::net {

// A backend's servers, with what all threads share about connections to them. Thread-safe.
class Hosts {
 public:
  using PoolKey = std::tuple<std::string, std::string, std::size_t>;  // User, database and host.

  // `front` is null unless clients are offered TLS. Throws `rules::Mistake`.
  Hosts(const config::Backend& backend, const config::Settings& options, const config::Watched<tls::Context>* front,
        catalog::Topology::Switch on_switch);

  // Without `--pool-size`, each call gives a new one, with room for one link.
  std::shared_ptr<Pool> pool(const session::Account& account, std::size_t host);
  [[nodiscard]] std::map<PoolKey, std::shared_ptr<Pool>> pools() const;
  Gate& gate(std::size_t host) { return gates_[host]; }
  // Before the threads stop, so that none is handed anything afterwards.
  void close();

  const config::Backend& config;
  const config::Settings& settings;
  const config::Watched<tls::Context>* const client_tls;
  config::Watched<tls::Context> server_tls;
  // A connection to the primary from before this may lead to a server that the host name has left.
  std::atomic<cache::Stamp> moved_at{};
  catalog::Topology topology;

 private:
  std::deque<Gate> gates_;
  mutable std::mutex mutex_;
  std::map<PoolKey, std::weak_ptr<Pool>> pools_;
};

}  // namespace cistern::net
