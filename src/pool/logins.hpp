#pragma once

#include <atomic>
#include <functional>

#include "config/users.hpp"
#include "pool/client_keys.hpp"
#include "pool/exchanges.hpp"
#include "pool/login_throttle.hpp"

namespace cistern::pool {

// What a backend needs to check its clients' logins itself. Thread-safe.
class Logins {
 public:
  explicit Logins(std::function<std::shared_ptr<const config::Users>()> source) : users(std::move(source)) {}

  // A restart or a failover can change MySQL's greeting. True for one new client a second, who has it read again.
  bool claim_server_info_refresh(cache::Instant now) {
    cache::Instant due = next_refresh_.load();
    return now >= due && next_refresh_.compare_exchange_strong(due, now + std::chrono::seconds(1));
  }

  const std::function<std::shared_ptr<const config::Users>()> users;
  AccountStates account_states;
  ClientKeys client_keys;
  LoginThrottle throttle;
  Latest<ServerInfo> server_info;

 private:
  std::atomic<cache::Instant> next_refresh_{};
};

}  // namespace cistern::pool
