// With `--users` or a pool, Cistern checks a client's login itself, and logs in to the server on its own.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "invalidation/versions.hpp"
#include "policy/account.hpp"
#include "policy/probe.hpp"
#include "policy/refusal.hpp"
#include "protocol/postgres/scram.hpp"

namespace cistern::pool {

using policy::Account;
using policy::Flavour;
using policy::Refusal;
using policy::Settings;

// A password, or the keys that a client's login revealed. Never logged.
struct Secret {
  // How far Cistern's own check of the client goes.
  enum class Check : std::uint8_t {
    complete,
    by_likely_account,  // MySQL may choose another account of that name for Cistern's host.
    none,               // Only the server can check it, as with a token.
  };

  protocol::postgres::ScramClient::Keys keys;
  std::string native_hash;
  std::string md5_hash;
  Check check = Check::complete;
  std::string origin;  // The `signing_key` of what it was checked against.
};

// What a connection that is reset no longer has of its login.
enum class ResetLoss : std::uint8_t {
  nothing,
  handshake,  // MySQL: COM_RESET_CONNECTION drops what the handshake set, and COM_CHANGE_USER brings it back.
  login,      // Only a new login brings it back, as with init_connect or a login trigger.
};

// What the server said when it accepted a login.
struct LoginResult {
  invalidation::Stamp began{};
  Flavour flavour = Flavour::postgres;
  Settings parameters;             // PostgreSQL's ParameterStatus messages.
  std::uint16_t status = 0;        // MySQL.
  std::vector<std::string> state;  // The answer to a probe.
  ResetLoss reset_loss = ResetLoss::nothing;
  std::string login_code;  // Differs between logins that ran different code.
};

// A value that any thread may replace.
template <typename Value>
class Latest {
 public:
  [[nodiscard]] std::shared_ptr<const Value> get() const {
    const std::scoped_lock lock(mutex_);
    return value_;
  }
  void set(std::shared_ptr<const Value> value) {
    const std::scoped_lock lock(mutex_);
    value_.swap(value);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Value> value_;
};

// What the clients of one account share.
struct AccountState {
  explicit AccountState(Account of) : account(std::move(of)) {}

  const Account account;
  Latest<LoginResult> login;  // Of the newest connection to the primary.
};

// Thread-safe.
class AccountStates {
 public:
  std::shared_ptr<AccountState> find(const Account& account) {
    constexpr std::size_t max_unused = 1024;
    const std::scoped_lock lock(mutex_);
    if (states_.size() >= limit_) {
      std::erase_if(states_, [](const auto& pair) { return pair.second.use_count() == 1; });
      limit_ = states_.size() + max_unused;
    }
    std::shared_ptr<AccountState>& state = states_[account];
    if (!state) state = std::make_shared<AccountState>(account);
    return state;
  }

  // Those that a server has accepted.
  std::vector<Account> accounts() {
    const std::scoped_lock lock(mutex_);
    std::vector<Account> accepted;
    for (const auto& [account, state] : states_) {
      if (state->login.get()) accepted.push_back(account);
    }
    return accepted;
  }

 private:
  std::mutex mutex_;
  std::map<Account, std::shared_ptr<AccountState>> states_;
  std::size_t limit_ = 0;
};

}  // namespace cistern::pool
