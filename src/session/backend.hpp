#pragma once

#include <chrono>
#include <string>

#include "cache/flights.hpp"
#include "cache/store.hpp"
#include "cache/versions.hpp"
#include "catalog/source.hpp"
#include "observe/shadow.hpp"
#include "protocol/engine.hpp"
#include "rules/rule_book.hpp"
#include "session/fleet.hpp"
#include "session/logins.hpp"
#include "session/waiters.hpp"

namespace cistern::session {

// What all sessions of one backend share, on every thread.
struct Backend {
  std::string name;
  Engine engine;
  std::chrono::milliseconds fill_wait;
  cache::Store& store;
  cache::Versions& versions;
  catalog::Source& catalog;
  const rules::RuleBook& rules;
  observe::Shadow* shadow = nullptr;  // Null unless somebody can ask for advice.
  Fleet* fleet = nullptr;             // Null for a lone instance.
  Logins* logins = nullptr;           // Null when logins are relayed.
  Refresher* refresher = nullptr;     // Given with `logins`.
  bool follows_changes = false;
  cache::Flights flights;
  Waiters waiters;
};

}  // namespace cistern::session
