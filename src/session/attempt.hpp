#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "cache/flights.hpp"
#include "session/background.hpp"
#include "session/fleet.hpp"
#include "session/waiters.hpp"

namespace cistern::session {

// What the statement at the head of a session's input has already waited for. It is offered to the policy again after
// each event, and this keeps it from going round for ever.
struct Attempt {
  bool probed = false;
  bool waited_for_catalog = false;
  bool waited_for_fleet = false;
  bool stopped_feeds = false;
  int failed_flights = 0;

  std::optional<cache::Instant> arrived;  // Set at the first wait.
  cache::Instant deadline;
  std::shared_ptr<const std::atomic<bool>> signal;
  std::shared_ptr<const cache::Flight> flight;
  std::unique_ptr<Waiters::Listing> listing;
  std::shared_ptr<void> intent;
  std::shared_ptr<Ending> delegated;
  // While it leads a flight, and waits for the fleet or for a server connection.
  std::unique_ptr<cache::Permit> permit;
  std::unique_ptr<Lease> lease;
  std::shared_ptr<Fetch> fetch;
  std::shared_ptr<const std::atomic<bool>> fetched;

  [[nodiscard]] bool cancelled() const { return listing && listing->cancelled(); }
  [[nodiscard]] bool waiting(cache::Instant now) const {
    const bool pending =
        (signal && !signal->load()) || (flight && flight->outcome() == cache::Flight::Outcome::running);
    return pending && now < deadline;
  }
};

}  // namespace cistern::session
