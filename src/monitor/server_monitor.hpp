// The thread that repeats a backend's `ServerCheck`. The public members are safe from any thread.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "catalog/inspect.hpp"
#include "monitor/server_check.hpp"

namespace cistern::monitor {

class ServerMonitor {
 public:
  enum class Health : std::uint8_t {
    working,
    refused,  // The server answers, but not as the monitor needs.
    down,
  };

  // Its connection has gone silent, and a new one works. So may any other that was opened before the stamp.
  using OnSilence = std::function<void(invalidation::Stamp)>;

  ServerMonitor(const config::Backend& config, policy::Backend& backend, CatalogManager& catalog_manager,
                ServerCheck::OnMove on_move, OnSilence on_silence);

  enum class Haste : std::uint8_t { none, to_look, to_log_in };

  // Brings the next check forward, and returns whether the last one worked.
  bool hurry(Haste haste);
  [[nodiscard]] Health health() const { return health_; }

 private:
  void run(const std::stop_token& stop);

  const std::string name_;
  CatalogManager& catalog_manager_;
  invalidation::Versions& versions_;
  const OnSilence on_silence_;
  ServerCheck check_;
  std::atomic<Health> health_ = Health::working;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  Haste haste_ = Haste::none;
  std::jthread thread_;
};

// For `cistern check`.
catalog::Finding inspect(const config::Backend& backend);

}  // namespace cistern::monitor
