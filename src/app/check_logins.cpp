#include "app/check_logins.hpp"

#include "catalog/failure.hpp"
#include "catalog/loader.hpp"
#include "catalog/problem_log.hpp"
#include "catalog/verifiers.hpp"
#include "net/trial_login.hpp"
#include "rules/mistake.hpp"

namespace cistern::app {
namespace {

using catalog::Finding;

Finding check_verifiers(const config::Backend& backend, const config::Settings& settings) {
  try {
    catalog::connect_for_verifiers(backend, settings.auth_query, {})(backend.user.get());
    return {.text = "the monitor can read the database's verifiers"};
  } catch (const catalog::Failure& failure) {
    return {Finding::Level::fault,
            catalog::one_line(std::string("a pool without a users file needs the database's verifiers: ") +
                              failure.what())};
  }
}

Finding check_user(const config::Backend& backend, const config::Settings& settings, const std::string& name,
                   const config::User& user) {
  const std::string who = "user " + rules::quote(name);
  if (user.password.empty() && user.md5_hash.empty())
    return {.text = who + " has a verifier, which only a client's login can try"};
  const std::optional<policy::Refusal> refusal =
      net::try_login(backend, policy::plain_account(backend.engine, name, catalog::home_database(backend)),
                     {.keys = {user.password}, .md5_hash = user.md5_hash});
  if (!refusal) return {.text = who + " can log in"};
  // PostgreSQL says this only once it has accepted the password.
  if (refusal->sql_state == "42501") return {.text = who + " can log in, though not to the monitor's database"};
  // One file serves every backend, and the user may be meant for another.
  return {settings.backends.size() > 1 ? Finding::Level::warning : Finding::Level::fault,
          catalog::one_line(who + " cannot log in: " + refusal->message)};
}

}  // namespace

std::vector<Finding> check_logins(const config::Backend& backend, const config::Settings& settings,
                                  const config::Users* users) {
  if (users == nullptr)
    return settings.checks_logins() ? std::vector{check_verifiers(backend, settings)} : std::vector<Finding>();
  std::vector<Finding> findings;
  findings.reserve(users->by_name.size());
  for (const auto& [name, user] : users->by_name) findings.push_back(check_user(backend, settings, name, user));
  return findings;
}

}  // namespace cistern::app
