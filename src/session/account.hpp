// With `--users`, Cistern checks a client's login itself, and logs in to the server on its own.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "cache/versions.hpp"
#include "protocol/postgres/scram.hpp"
#include "session/probe.hpp"

namespace cistern::session {

using Settings = std::map<std::string, std::string>;

// All that a server fixes at login. Clients can share a connection only if this is equal.
struct Account {
  std::string user;
  std::string database;
  Settings parameters;             // PostgreSQL's other startup parameters, but for application_name.
  std::uint64_t capabilities = 0;  // MySQL: those that the client and Cistern agreed on.
  std::uint8_t collation = 0;      // MySQL.

  auto operator<=>(const Account&) const = default;
};

// A password, or what a client's login gave away of it. Never logged.
struct Secret {
  protocol::postgres::ScramClient::Keys keys;
  std::string native_hash;
};

// What a connection that is reset no longer has of its login.
enum class ResetLoss : std::uint8_t {
  nothing,
  handshake,  // MySQL: COM_RESET_CONNECTION drops what the handshake set, and COM_CHANGE_USER brings it back.
  login,      // Only a new login brings it back, as with init_connect or a login trigger.
};

// What the server said when it accepted a login.
struct Welcome {
  cache::Stamp began{};
  Flavour flavour = Flavour::postgres;
  Settings parameters;             // PostgreSQL's ParameterStatus messages.
  std::uint16_t status = 0;        // MySQL.
  std::vector<std::string> state;  // The answer to a probe.
  ResetLoss reset_loss = ResetLoss::nothing;
  std::string login_code;  // Differs between logins that ran different code.
};

// Why there is no server connection, to be passed on in the client's protocol.
struct Refusal {
  std::string sql_state;
  std::uint16_t code = 0;  // MySQL.
  std::string message;
  bool lasting = false;  // The server will not have this login. Otherwise it cannot be reached, or is busy.

  [[nodiscard]] bool is_busy() const { return sql_state == "53300" || code == 1040; }

  static Refusal unreachable(const std::string& cause) {
    return {"08006", 1158, "Cistern: cannot reach the database: " + cause};
  }
  static Refusal of_login(const std::string& cause) { return {"28000", 1045, "Cistern: " + cause, true}; }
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
struct Profile {
  explicit Profile(Account of) : account(std::move(of)) {}

  const Account account;
  Latest<Secret> secret;    // Of the newest login, for background work.
  Latest<Welcome> welcome;  // Of the newest connection to the primary.
  // Some client has asked what its last statement left behind, as lastval() does.
  std::atomic<bool> reads_leftovers{false};
};

// Thread-safe.
class Profiles {
 public:
  std::shared_ptr<Profile> find(const Account& account) {
    constexpr std::size_t max_unused = 1024;
    const std::scoped_lock lock(mutex_);
    if (profiles_.size() >= limit_) {
      std::erase_if(profiles_, [](const auto& pair) { return pair.second.use_count() == 1; });
      limit_ = profiles_.size() + max_unused;
    }
    std::shared_ptr<Profile>& profile = profiles_[account];
    if (!profile) profile = std::make_shared<Profile>(account);
    return profile;
  }

  // Those that a server has accepted.
  std::vector<Account> accounts() {
    const std::scoped_lock lock(mutex_);
    std::vector<Account> accepted;
    for (const auto& [account, profile] : profiles_) {
      if (profile->welcome.get()) accepted.push_back(account);
    }
    return accepted;
  }

 private:
  std::mutex mutex_;
  std::map<Account, std::shared_ptr<Profile>> profiles_;
  std::size_t limit_ = 0;
};

}  // namespace cistern::session
