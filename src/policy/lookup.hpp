#pragma once

#include "policy/client_state.hpp"
#include "policy/lookup_result.hpp"
#include "policy/stale_entries.hpp"

namespace cistern::policy {

// One look-up of a read that may use the cache: a hit, a wait for another's query, or the lead of a new one.
class Lookup {
 public:
  // The key must be the offer's.
  Lookup(ClientState& client, const Offer& offer, const cache::Key& key)
      : client_(client), offer_(offer), key_(key), progress_(client.attempt.progress), stale_(client) {}

  LookupResult run();

 private:
  LookupResult without_fresh_entry(const cache::Entry* entry, const cache::Flight* waited_for);
  LookupResult miss(const cache::Entry* stale);
  LookupResult start_flight(cache::Permit permit, bool can_wait, bool has_stale);
  LookupResult ask_fleet(cache::Permit permit, bool can_wait, bool has_stale);
  LookupResult resume_flight();
  std::optional<LookupResult> take_shared(const Fetch& fetch, cache::Permit& permit);
  LookupResult lead(cache::Permit permit, std::unique_ptr<FillLock> fill_lock);
  // For an entry that did not come through the worker's front cache, which would keep it alive.
  Serve keep(cache::EntryPtr entry, stats::Outcome outcome);

  ClientState& client_;
  const Offer& offer_;
  const cache::Key& key_;
  Attempt::Progress& progress_;
  StaleEntries stale_;
};

}  // namespace cistern::policy
