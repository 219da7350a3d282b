#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "pool/client_keys.hpp"
#include "pool/exchanges.hpp"
#include "pool/login_throttle.hpp"
#include "pool/user_directory.hpp"

namespace cistern::pool {

// What a backend needs to check its clients' logins itself. Thread-safe.
class Logins {
 public:
  explicit Logins(UserDirectory& users) : directory(users) {}

  // What Cistern logs in with as this user. Where it has only a verifier, that is what the newest client revealed, and
  // null until one has logged in.
  [[nodiscard]] std::shared_ptr<const Secret> secret_of(const std::string& user) const;
  // Whether the server has to accept a login with this secret before its client may use the user's connections.
  [[nodiscard]] bool needs_trial(const std::string& user, const Secret& secret) const;
  void keep_secret(const std::string& user, std::shared_ptr<const Secret> secret);

  // A restart or a failover can change MySQL's greeting. True for one new client a second, who has it read again.
  bool claim_server_info_refresh(cache::Instant now) {
    cache::Instant due = next_refresh_.load();
    return now >= due && next_refresh_.compare_exchange_strong(due, now + std::chrono::seconds(1));
  }

  UserDirectory& directory;
  AccountStates account_states;
  ClientKeys client_keys;
  LoginThrottle throttle;
  Latest<ServerInfo> server_info;

 private:
  std::atomic<cache::Instant> next_refresh_{};
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Secret>> secrets_;
};

}  // namespace cistern::pool
