#include "net/hosts.hpp"

#include "net/server_link.hpp"

namespace cistern::net {
namespace {

std::vector<std::filesystem::path> files_of(const config::Tls& tls) {
  std::vector<std::filesystem::path> files{tls.authority, tls.certificate, tls.key};
  std::erase(files, "");
  return files;
}

}  // namespace

Hosts::Hosts(const config::Backend& backend, const config::Settings& options,
             const config::Watched<tls::Context>* front, monitor::Topology::Switch on_switch)
    : config(backend),
      settings(options),
      client_tls(front),
      server_tls("certificates for " + backend.name, files_of(backend.tls),
                 [&backend] { return tls::Context::for_client(backend.tls); }),
      topology(backend, options.replica_lag, std::move(on_switch)) {
  const pool::Quota::Caps caps{options.max_database_connections, options.max_server_connections};
  for (std::size_t host = 0; host < backend.host_count(); ++host) {
    limiters_.emplace_back(backend.engine == Engine::mysql);
    quotas_.push_back(std::make_shared<pool::Quota>(caps));
  }
}

bool Hosts::claim_report_of_pins(cache::Instant now) {
  constexpr std::chrono::seconds interval{10};
  const std::scoped_lock lock(mutex_);
  if (now < next_report_of_pins_) return false;
  next_report_of_pins_ = now + interval;
  return true;
}

std::shared_ptr<Pool> Hosts::pool(const policy::Account& account, std::size_t host) {
  const auto make = [&](Pool::Size size) {
    auto made = std::make_shared<Pool>(size, quotas_[host], account.database);
    quotas_[host]->add(made);
    return made;
  };
  if (settings.pool_size == 0) return make({});
  const std::scoped_lock lock(mutex_);
  const PoolKey key{account.user, account.database, host};
  std::shared_ptr<Pool> pool = pools_[key].lock();
  if (pool) return pool;
  std::erase_if(pools_, [](const auto& pair) { return pair.second.expired(); });
  pools_[key] = pool = make({settings.pool_size, settings.pool_reserve});
  return pool;
}

std::map<Hosts::PoolKey, std::shared_ptr<Pool>> Hosts::pools() const {
  std::map<PoolKey, std::shared_ptr<Pool>> alive;
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, pool] : pools_) {
    if (auto locked = pool.lock()) alive.emplace(key, std::move(locked));
  }
  return alive;
}

void Hosts::close() {
  topology.stop();
  for (ConnectLimiter& limiter : limiters_) limiter.close();
  for (const auto& [key, pool] : pools()) pool->close();
}

}  // namespace cistern::net
