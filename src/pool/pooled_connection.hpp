#pragma once

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>

#include "pool/account_state.hpp"
#include "pool/routine_plans.hpp"

namespace cistern::pool {

// What is known of a server connection of Cistern's own. It goes with the connection from client to client.
struct PooledConnection {
  struct Prepared {
    std::uint32_t id = 0;
    std::uint64_t used = 0;
    std::optional<std::uint64_t> pending;  // PostgreSQL: the batch whose Parse is not yet answered.
    std::optional<std::uint64_t> columns;  // PostgreSQL: a hash of its result's, once it has been described.
  };
  static constexpr std::size_t max_statements = 256;

  std::shared_ptr<AccountState> account_state;
  Flavour flavour = Flavour::postgres;
  std::uint64_t server_connection = 0;
  std::string secret;  // PostgreSQL's key for cancelling, or MySQL's nonce.
  invalidation::Stamp opened{};
  std::chrono::steady_clock::time_point opened_at;
  ResetLoss reset_loss = ResetLoss::nothing;
  bool is_replica = false;
  bool reports_gtids = false;  // MariaDB, like the next two.
  bool has_binary_log = false;
  std::string last_gtid;
  bool reusable = true;  // By another client.

  std::shared_ptr<const Settings> settings;  // Null for those of a fresh login.
  std::uint64_t last_checkout = 0;           // Each has a number of its own.
  std::uint64_t sequence_checkout = 0;       // The one in which sequences were last used, if any.
  boost::unordered_flat_map<std::uint64_t, Prepared> statements;
  std::uint64_t clock = 0;
  RoutinePlans routine_plans;

  // Makes room for a statement under this key, and gives the id of one that must be closed for that.
  std::optional<std::uint32_t> evict_for(std::uint64_t key) {
    auto place = statements.find(key);
    if (place == statements.end() && statements.size() >= max_statements) {
      place = std::ranges::min_element(statements, {}, [](const auto& pair) { return pair.second.used; });
    }
    if (place == statements.end()) return std::nullopt;
    const std::uint32_t id = place->second.id;
    statements.erase(place);
    return id;
  }

  // Finds a client's statement, under `key`. One that can no longer be shared is taken from `shared` for it alone.
  Prepared* find(std::uint64_t key, std::uint64_t shared) {
    if (const auto old = statements.find(shared);
        key != shared && old != statements.end() && !statements.contains(key)) {
      const Prepared taken = old->second;
      statements.erase(old);
      statements.emplace(key, taken);
    }
    const auto found = statements.find(key);
    if (found == statements.end()) return nullptr;
    found->second.used = ++clock;
    return &found->second;
  }
};

// What a client needs of a connection.
struct CheckoutRequest {
  std::shared_ptr<AccountState> account_state;
  std::shared_ptr<const Secret> secret;
  std::shared_ptr<const Settings> settings;
  bool yields = false;              // To every client that waits.
  std::uint64_t last_checkout = 0;  // The client's, so that it can get the same connection again.
  std::optional<std::chrono::steady_clock::time_point> replica_since;  // A replica will do if it is as new as this.
  bool tries_secret = false;  // Only a new login can show that the server accepts it.
};

// Whether `wanted` has a value for each setting that a connection `has`.
inline bool replaces_all(const Settings* wanted, const Settings* has) {
  const auto stays = [wanted](const auto& setting) { return wanted != nullptr && wanted->contains(setting.first); };
  return has == nullptr || std::ranges::all_of(*has, stays);
}

inline Settings difference(const Settings& wanted, const Settings* has) {
  if (has == nullptr) return wanted;
  Settings differing;
  std::ranges::set_difference(wanted, *has, std::inserter(differing, differing.end()));
  return differing;
}

inline bool same(const std::shared_ptr<const Settings>& left, const std::shared_ptr<const Settings>& right) {
  return left == right || (left && right && *left == *right);
}

}  // namespace cistern::pool
