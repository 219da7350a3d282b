// Who a request to the dashboard is from. For one thread.
//
// A login travels in a header that only the page's own script sets, so a request that another site causes has none.
#pragma once

#include <map>
#include <variant>

#include "admin/console.hpp"
#include "cache/entry.hpp"

namespace cistern::web {

class Logins {
 public:
  enum class Failure : std::uint8_t { wrong_password, ended, too_many };

  static constexpr std::size_t max_tokens = 256;
  static constexpr std::chrono::hours idle_limit{12};

  explicit Logins(const std::vector<admin::Account>& accounts) : accounts_(accounts) {}

  // Takes an Authorization header: `Basic` with a password, or `Bearer` with a token.
  std::variant<const admin::Account*, Failure> check(std::string_view authorization, cache::Instant now);
  // The token ends with the process, or when the account's password changes.
  std::string issue(const admin::Account& account, cache::Instant now);
  void revoke(std::string_view authorization);

 private:
  struct Token {
    const admin::Account* account;
    std::string password_hash;
    cache::Instant used;
  };

  [[nodiscard]] const admin::Account* by_password(std::string_view authorization) const;

  const std::vector<admin::Account>& accounts_;
  std::map<std::string, Token> tokens_;  // By a hash of the header, so that a look-up's time tells nothing.
  cache::Instant forgiven_at_;
};

}  // namespace cistern::web
