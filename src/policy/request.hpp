// What a protocol asks of the policy, and what it is told.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "policy/fill.hpp"
#include "policy/recording.hpp"
#include "policy/setting_change.hpp"
#include "policy/statement.hpp"
#include "policy/wire_form.hpp"

namespace cistern::policy {

// What only the protocol knows of a statement that Cistern may answer itself.
struct LocalTerms {
  std::string form;  // Whatever shapes its reply beside the text, the parameters and the state.
  bool may_answer = true;
  bool follows_others = false;              // In its batch.
  std::optional<std::uint64_t> found_rows;  // What FOUND_ROWS() would give, if the server does not know.
};

// One execution of a statement.
struct Request {
  WireForm<std::string_view> wire;
  std::span<const analysis::Parameter> parameters;
  analysis::Reason refusal = analysis::Reason::none;  // The protocol's own reason to relay.
  bool pipelined = false;                             // The server has yet to answer something sent before.
  bool shares_transaction = false;                    // With other statements of its batch.
  bool may_be_local = false;                          // It could be sent later instead.
  const LocalTerms* local = nullptr;
};

// A request at the moment at which the policy considers it.
struct Offer {
  Statement& statement;
  const Request& request;
  cache::SnapshotTime now;
  bool is_drained = false;  // The server has no batch that is open or unanswered.

  [[nodiscard]] const Planned& planned() const { return *statement.planned; }
  [[nodiscard]] const analysis::Plan& plan() const { return statement.planned->plan; }
  [[nodiscard]] analysis::Values values() const {
    return {statement.text, statement.scan.literals, request.parameters};
  }
};

struct SentWrites {
  std::uint64_t number = 0;  // For `CommitTracker::withdraw`.
  bool mark_everything = false;
};

// A relayed statement, until the server has answered it.
struct InFlightStatement {
  std::shared_ptr<const Planned> planned;
  std::unique_ptr<Fill> fill;  // Null unless the reply is to be stored or verified.
  std::shared_ptr<Recording> recording;
  analysis::Reason reason = analysis::Reason::none;
  cache::Instant sent;
  std::uint64_t key = 0;  // A hash that tells reads with different values apart.
  invalidation::Stamp planned_at{};
  SentWrites writes;
  std::optional<std::uint64_t> meaning;  // Of the state that it was sent in, if that was known.
  // The protocol counts these.
  stats::Traffic traffic{.calls = 1};
  std::uint64_t affected = 0;
  std::uint32_t results = 0;  // So far. At most so many of its statements have ended well.

  [[nodiscard]] ReplyCopy* copy() const { return fill ? static_cast<ReplyCopy*>(fill.get()) : recording.get(); }
};

enum class Action : std::uint8_t {
  hit,             // Send the entry.
  answer,          // Send `Policy::local_answer()`, and then call `answered_locally`.
  describe,        // Offer it again at once, with `LocalTerms`.
  relay,           // Send the statement.
  wait,            // Until woken, or until the deadline.
  drain,           // Have the server answer what it was sent.
  probe,           // Send `start_probe()`, and give its row to `probed`.
  catch_up,        // Make the server's transaction count as having read, as it would have without the hits.
  begin_snapshot,  // MySQL: give the messages for `snapshot_query()` to `snapshot_deferred`, and offer it again at
                   // once.
  take_snapshot,   // MySQL: send `start_snapshot_read()`, and give its outcome to `snapshot_read`.
  ask,             // Send `start_question()`, and give its outcome to `question_answered` or `question_failed`.
  fail,            // Fail the statement with `take_failure()`.
  discard_plans,   // PostgreSQL: call `start_discard`, send DISCARD PLANS, and tell `routine_plans` of its success.
  cancel,          // The client cancelled it while it waited: fail the statement as the server would.
  refuse,          // It can have no server connection: fail the statement with `ServerConnection::take_refusal`.
};

struct Decision {
  Action action = Action::relay;
  const cache::Entry* entry = nullptr;  // Valid until the next decision on this thread.
  InFlightStatement relayed;
};

}  // namespace cistern::policy
