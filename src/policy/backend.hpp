#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "cache/flights.hpp"
#include "cache/store.hpp"
#include "catalog/source.hpp"
#include "invalidation/versions.hpp"
#include "policy/carried_commits.hpp"
#include "policy/fleet.hpp"
#include "policy/mismatch_judge.hpp"
#include "policy/old_value_demand.hpp"
#include "policy/premise_watch.hpp"
#include "policy/refresh.hpp"
#include "policy/state_graph.hpp"
#include "policy/stop_cause.hpp"
#include "policy/used_databases.hpp"
#include "policy/waiters.hpp"
#include "protocol/engine.hpp"
#include "rules/rule_book.hpp"
#include "stats/simulated_cache.hpp"

namespace cistern::policy {

// What all sessions of one backend share, on every thread.
struct Backend {
  std::string name;
  Engine engine;
  std::chrono::milliseconds fill_wait;
  cache::Store& store;
  invalidation::Versions& versions;
  catalog::Source& catalog;
  const rules::RuleBook& rules;
  stats::SimulatedCache* simulated_cache = nullptr;  // Null unless somebody can ask for advice.
  Fleet* fleet = nullptr;                            // Null for a lone instance.
  Refresher* refresher = nullptr;                    // Null when logins are relayed.
  config::FeedMode feed = config::FeedMode::off;
  config::Consistency consistency = config::Consistency::bounded;

  // Each wakes a thread of the monitor, and returns whether its answer is worth waiting for.
  std::function<bool()> check_server = [] { return false; };
  std::function<bool(const std::string& database)> start_feed = [](const std::string&) { return false; };
  // Ends every instance's feed of a PostgreSQL database. If it returns true, it calls `done` afterwards.
  std::function<bool(const std::string& database, std::function<void()> done)> stop_feeds =
      [](const std::string&, const std::function<void()>&) { return false; };

  // Of the routines that the rules declare, as last seen by any thread.
  struct {
    std::mutex mutex;
    std::optional<std::uint64_t> hash;
  } declarations;
  StateGraph graph;
  CarriedCommits carried;
  OldValueDemand demand;
  PremiseWatch premises;
  UsedDatabases used_databases;
  cache::Flights flights;
  Waiters waiters;
  MismatchJudge judge;
  stats::Mismatches mismatches;

  [[nodiscard]] Promise promise() const { return {feed, consistency, fleet != nullptr ? fleet->epoch() : 0}; }
  // What is marked when writes to a database may have passed unseen.
  [[nodiscard]] invalidation::Tag database_tag(std::string_view database) const {
    return invalidation::database_tag(engine == Engine::postgres ? database : std::string_view());
  }
  // Never zero. Numbers start again when the server does, and a member that is given up takes its connections with it.
  [[nodiscard]] std::uint64_t commit_id(CommitKey key, std::uint64_t number, const catalog::Schema& schema) const {
    const std::uint64_t scope = schema.server_run + promise().fleet_epoch + static_cast<std::uint64_t>(key);
    return protocol::hash(std::to_string(number), scope) | 1U;
  }
  // For a feed that cannot start. Unless the operator requires it, hits go on with the TTL as their bound.
  void give_up_feed(std::string_view database, catalog::Freshness& freshness) const {
    if (feed == config::FeedMode::required) return void(freshness.set_feed(catalog::FeedState::required));
    if (freshness.feed == catalog::FeedState::required) versions.touch(std::array{database_tag(database)});
    freshness.set_feed(catalog::FeedState::absent);
  }
};

}  // namespace cistern::policy
