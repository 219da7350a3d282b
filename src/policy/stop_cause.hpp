// Why a database gets no hits at all, whatever the statement.
#pragma once

#include <cstdint>
#include <string_view>

#include "analysis/reason.hpp"
#include "catalog/freshness.hpp"
#include "config/settings.hpp"

namespace cistern::policy {

enum class StopCause : std::uint8_t {
  none,
  database_down,
  catalog_unconfirmed,
  missing_grants,
  server_unchecked,
  server_unconfirmed,
  redis,
  feed_starting,
  feed_behind,
  other_instance,
  schema_changing,
  writes_running,
};

struct StopExplanation {
  std::string_view name;
  std::string_view text;    // With the cure.
  analysis::Reason reason;  // What a read that it stops is counted under.
};

const StopExplanation& explain(StopCause cause);

// What the operator has asked for, and which fleet the instance is in.
struct Promise {
  config::FeedMode feed = config::FeedMode::off;
  config::Consistency consistency = config::Consistency::bounded;
  std::uint64_t fleet_epoch = 0;
};

// Which of the monitor's proofs is missing for a read that arrived then.
StopCause missing_proof(const catalog::Freshness& freshness, const Promise& promise,
                        catalog::Freshness::Instant arrival);

// Whether the feed stands in for Redis towards instances outside the fleet. Under `strict` it is too late.
bool feed_covers_others(const catalog::Freshness& freshness, config::Consistency consistency,
                        catalog::Freshness::Instant arrival);

}  // namespace cistern::policy
