#include "web/logins.hpp"

#include <doctest/doctest.h>

namespace cistern::web {

TEST_CASE("a token ends when it is revoked, idle, displaced, or its password changes") {
  const std::vector<admin::Account> accounts{{"admin", config::Secret("old"), true}};
  Logins logins(accounts);
  cache::Instant now;
  const auto issue = [&] { return "Bearer " + logins.issue(accounts[0], now += std::chrono::seconds(1)); };
  const auto works = [&](const std::string& header) { return logins.check(header, now).index() == 0; };

  const std::string token = issue();
  for (int guess = 0; guess < 20; ++guess) CHECK_FALSE(works("Basic guess"));
  CHECK(works(token));
  SUBCASE("revoked") { logins.revoke(token); }
  SUBCASE("idle") { now += Logins::idle_limit + std::chrono::seconds(1); }
  SUBCASE("displaced") {
    for (std::size_t count = 0; count < Logins::max_tokens; ++count) issue();
  }
  SUBCASE("a new password") { accounts[0].password.set("new"); }
  CHECK_FALSE(works(token));
}

}  // namespace cistern::web
