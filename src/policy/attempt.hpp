#pragma once

#include <atomic>
#include <bitset>
#include <memory>
#include <optional>
#include <variant>

#include "analysis/old_values.hpp"
#include "cache/flights.hpp"
#include "policy/fleet.hpp"
#include "policy/refresh.hpp"
#include "policy/refusal.hpp"
#include "policy/statement.hpp"
#include "policy/waiters.hpp"

namespace cistern::policy {

// Set by another thread when a wait is over.
using Signal = std::shared_ptr<std::atomic<bool>>;

// What a statement can wait for inside Cistern.
namespace waits {
struct Signalled {
  Signal done = std::make_shared<std::atomic<bool>>(false);
};
struct ForCatalog : Signalled {};
struct ForFleet : Signalled {};        // To have heard of other instances' writes.
struct ForProof : Signalled {};        // The monitor's first check, or the feed's start.
struct ForFeedsToEnd : Signalled {};   // Before DROP DATABASE.
struct ForIntent : Signalled {};       // The fleet must know a write's tags before it is sent.
struct ForSharedCache : Signalled {};  // The answer from Redis.
struct ForBackgroundRead : Signalled {};
struct ForFlight {
  std::shared_ptr<const cache::Flight> flight;
};
struct ForConnection {};  // The pool has the deadline, and resumes the session.
}  // namespace waits

using Wait = std::variant<std::monostate, waits::ForCatalog, waits::ForFleet, waits::ForProof, waits::ForFeedsToEnd,
                          waits::ForIntent, waits::ForSharedCache, waits::ForBackgroundRead, waits::ForFlight,
                          waits::ForConnection>;

// The duty to run a flight's query, kept while its leader waits for the fleet or for a server connection.
struct Leadership {
  cache::Permit permit;
  std::unique_ptr<FillLock> fill_lock;
  std::shared_ptr<Fetch> fetch;  // Null unless the shared cache was asked and, once that wait has ended, answered.
};

// A query of Cistern's that goes before a statement, to make its tags finer.
struct Question {
  std::string text;
  invalidation::Stamp asked{};
  std::shared_ptr<const Planned> planned;  // That it is for.
  analysis::OldValuesQuery old_values;     // Of a write.
  std::vector<std::string> answer;         // Empty if it failed.
  std::optional<Refusal> failure;          // That the statement is to end with.
};

// The statement at the head of a session's input is offered to the policy again after each event. This is what it is
// waiting for, and what it has waited for already, so that it does not go round for ever.
class Attempt {
 public:
  // Each is done at most once for a statement.
  enum class Step : std::uint8_t {
    scan,
    probe,
    discard_plans,
    wait_for_catalog,
    wait_for_fleet,
    wait_for_fleet_again,
    end_feeds,
    lease,
    ask,
    verify  // The last, by which `steps_` is sized.
  };

  struct Progress {
    struct Candidate {
      cache::EntryPtr entry;
      cache::Instant found;
    };

    Candidate candidate;
    std::optional<Leadership> leadership;
    std::shared_ptr<const cache::Flight> flight;  // That it has waited for.
    int failed_flights = 0;
    std::unique_ptr<Intent> intent;
    std::unique_ptr<Question> question;
    std::shared_ptr<RefreshResult> background_read;
  };

  // `now` is the thread's clock. It and `waker` must outlive this.
  Attempt(Waiters& waiters, std::string cancel_key, const cache::Waker& waker, const cache::Instant& now)
      : waiters_(waiters), cancel_key_(std::move(cancel_key)), waker_(waker), now_(now) {}

  // Gives `start` a function that ends the wait, and waits if `start` returns true.
  template <typename Kind>
  bool wait(std::chrono::milliseconds limit, auto start) {
    Kind kind;
    const bool is_due = start([done = kind.done, wake = waker_] {
      *done = true;
      wake();
    });
    if (is_due) begin_wait(std::move(kind), limit);
    return is_due;
  }
  void begin_wait(Wait wait, std::chrono::milliseconds limit);
  // Before each offer. It keeps what the wait has brought in `progress`.
  void end_wait() {
    if (!std::holds_alternative<std::monostate>(wait_)) collect_wait();
  }
  // The statement will not be offered again. Returns how long it waited, if it did.
  std::optional<cache::Instant::duration> finish() { return is_fresh() ? std::nullopt : reset(); }

  // Whether the wait has neither ended nor timed out.
  [[nodiscard]] bool must_go_on_waiting() const { return listing_ && now_ < deadline_ && is_pending(); }
  // Whether it has begun a wait that has a deadline here.
  [[nodiscard]] bool is_waiting() const {
    return !std::holds_alternative<std::monostate>(wait_) && !std::holds_alternative<waits::ForConnection>(wait_);
  }
  [[nodiscard]] bool is_cancelled() const { return listing_ && listing_->cancelled(); }
  [[nodiscard]] cache::Instant arrival() const { return listing_ ? arrived_ : now_; }
  [[nodiscard]] const cache::Waker& waker() const { return waker_; }

  [[nodiscard]] bool has_done(Step step) const { return steps_.test(static_cast<std::size_t>(step)); }
  void set_done(Step step, bool done = true) { steps_.set(static_cast<std::size_t>(step), done); }

  Progress progress;

 private:
  [[nodiscard]] bool is_fresh() const { return !listing_ && steps_.none() && !progress.candidate.entry; }
  [[nodiscard]] bool is_pending() const;
  void collect_wait();
  std::optional<cache::Instant::duration> reset();

  Waiters& waiters_;
  const std::string cancel_key_;
  const cache::Waker& waker_;
  const cache::Instant& now_;

  Wait wait_;
  std::bitset<static_cast<std::size_t>(Step::verify) + 1> steps_;
  std::unique_ptr<Waiters::Listing> listing_;  // From the first wait on.
  cache::Instant arrived_;
  cache::Instant deadline_;
};

}  // namespace cistern::policy
