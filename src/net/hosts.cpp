#include "net/hosts.hpp"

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
  for (std::size_t host = 0; host < backend.host_count(); ++host)
    limiters_.emplace_back(backend.engine == Engine::mysql);
}

std::shared_ptr<Pool> Hosts::pool(const policy::Account& account, std::size_t host) {
  if (settings.pool_size == 0) return std::make_shared<Pool>(1);
  const std::scoped_lock lock(mutex_);
  const PoolKey key{account.user, account.database, host};
  std::shared_ptr<Pool> pool = pools_[key].lock();
  if (pool) return pool;
  std::erase_if(pools_, [](const auto& pair) { return pair.second.expired(); });
  pools_[key] = pool = std::make_shared<Pool>(settings.pool_size);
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
