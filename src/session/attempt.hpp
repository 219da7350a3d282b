#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "cache/flights.hpp"
#include "session/waiters.hpp"

namespace cistern::session {

// What the statement at the head of a session's input has already waited for. It is offered to the policy again after
// each event, and this keeps it from going round for ever.
struct Attempt {
  bool probed = false;
  bool waited_for_catalog = false;
  int failed_flights = 0;

  cache::Instant deadline;
  std::shared_ptr<const std::atomic<bool>> catalog_loaded;
  std::shared_ptr<const cache::Flight> flight;
  std::unique_ptr<Waiters::Listing> listing;

  [[nodiscard]] bool cancelled() const { return listing && listing->cancelled(); }
  [[nodiscard]] bool waiting(cache::Instant now) const {
    const bool pending =
        (catalog_loaded && !catalog_loaded->load()) || (flight && flight->outcome() == cache::Flight::Outcome::running);
    return pending && now < deadline;
  }
};

}  // namespace cistern::session
