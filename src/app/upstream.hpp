#pragma once

#include "app/secrets.hpp"
#include "catalog/keeper.hpp"
#include "net/hosts.hpp"
#include "session/backend.hpp"

namespace cistern::app {

// All that one backend has, on every thread.
struct Upstream {
  Upstream(const config::Backend& config, const config::Settings& settings, cache::Store& store,
           const rules::RuleBook& rules, const Secrets& secrets);

  cache::Versions versions;
  observe::Shadow shadow;
  std::optional<session::Logins> logins;
  std::unique_ptr<catalog::Keeper> keeper;
  session::Backend backend;
  net::Hosts hosts;
};

}  // namespace cistern::app
