// The cache policy of one logged-in session, the same for both protocols.
//
// A protocol offers each statement to `decide`, does what the decision says, and offers it again unless the decision
// was `hit`, `relay` or `cancel`. It calls `seal` when it has sent a batch, `answered` for each ticket, and `ready`
// when the server has finished a batch, before the client can hear of that.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "observe/loops.hpp"
#include "session/attempt.hpp"
#include "session/desk.hpp"
#include "session/fill.hpp"
#include "session/loan.hpp"
#include "session/transaction.hpp"
#include "session/writes.hpp"

namespace cistern::session {

// For a database's first load, where going ahead without it would cost a connection or a statement for life.
inline constexpr std::chrono::seconds first_catalog_wait{5};

// One execution of a statement.
struct Request {
  std::array<std::string_view, 4> wire;  // All else that the reply's bytes depend on: form, types and values.
  std::span<const sql::Parameter> parameters;
  sql::Reason refusal = sql::Reason::none;  // The protocol's own reason to relay.
  bool pipelined = false;                   // The server has yet to answer something sent before.
  bool shares_transaction = false;          // With other statements of its batch.
};

// A relayed statement, until the server has answered it.
struct Ticket {
  std::shared_ptr<const Planned> planned;
  std::unique_ptr<Fill> fill;  // Null unless the reply is to be kept.
  sql::Reason reason = sql::Reason::none;
  cache::Instant sent;
  std::uint64_t key = 0;  // A hash that tells reads with different values apart.
  cache::Stamp planned_at{};
  // The protocol counts these.
  observe::Traffic traffic{.calls = 1};
  std::uint64_t affected = 0;
};

enum class Action : std::uint8_t {
  hit,       // Send the entry.
  relay,     // Send the statement.
  wait,      // Until woken, or until the deadline.
  drain,     // Have the server answer what it was sent.
  probe,     // Send `start_probe()`, and give its row to `probed`.
  catch_up,  // Make the server's transaction count as having read, as it would have without the hits.
  cancel,    // The client gave up while it waited: fail the statement as the server would.
  refuse,    // It can have no server connection: fail the statement with the loan's refusal.
};

struct Decision {
  Action action = Action::relay;
  const cache::Entry* entry = nullptr;  // Good until the next decision on this thread.
  Ticket ticket;
};

class Policy {
 public:
  // `login_began` precedes the moment at which the server read the account's privileges.
  Policy(Desk& desk, const cache::Waker& waker, const Identity& identity, sql::Syntax syntax, cache::Stamp login_began,
         Loan* loan);

  // With a loan: takes the state that a fresh connection was found in.
  void welcome(const Welcome& welcome);
  // Equal for statements that a server connection would now prepare alike, or zero if that is not known.
  std::uint64_t sharing_key(Statement& statement);

  struct Background {
    std::chrono::milliseconds max_age;
    Ending ending;
  };
  // Makes this the policy of a session without a client. `background` must outlive it.
  void work_for(Background& background) { background_ = &background; }

  // Fills in `statement`, which keeps a view of `text`.
  void read(Statement& statement, std::string_view text) const;
  const sql::Plan& plan(Statement& statement);

  // Before the server prepares a statement that may outlive its batch. Gives `relay` once it has an origin.
  Action prepare(Statement& statement, bool pipelined);
  // For a statement that is prepared and run in one go: call after the decision.
  void pin_origin(Statement& statement);
  Decision decide(Statement& statement, const Request& request);
  // The statement on offer will not be offered again.
  void withdraw();

  std::string start_probe();
  void probed(std::span<const std::string> row);
  // The protocol sent something other than a statement that can take locks or a snapshot.
  void sent_preparation();
  void seal();
  void answered(Ticket& ticket, bool succeeded);
  void ready(ServerStatus status);

  // Whether a change feed will show this session's commits, and so has to be told which they are.
  [[nodiscard]] bool is_followed() const;
  // PostgreSQL: whether to ask for the transaction's id before the open batch commits.
  [[nodiscard]] bool wants_transaction_id() const;
  // The server has said what the commit of the oldest unanswered batch goes by.
  void commit_identified(CommitKey key, std::uint64_t number);

  // The state changed by other means than a statement.
  void state_changed();
  void syntax_reported(sql::Syntax syntax) { state_.report(syntax); }
  void forget_prepared(std::string_view name);

  [[nodiscard]] const Transaction& transaction() const { return transaction_; }
  [[nodiscard]] bool commit_unanswered() const { return writes_.commit_unanswered(); }
  [[nodiscard]] bool waiting() const { return attempt_.signal || attempt_.flight; }
  [[nodiscard]] std::chrono::milliseconds idle_timeout() const { return state_.idle_timeout(); }
  [[nodiscard]] cache::Stamp login_began() const { return login_began_; }
  [[nodiscard]] const State& state() const { return *state_.current(); }
  [[nodiscard]] std::string_view activity() const;
  [[nodiscard]] std::uint64_t statements() const { return statements_; }
  [[nodiscard]] std::uint64_t hits() const { return hits_; }

 private:
  // policy.cpp: getting ready, relaying, and following the server.
  cache::Birth begin_offer();
  // Gives `wanted` once there is a server connection to do that on.
  Action with_server(Action wanted, const Statement* statement = nullptr, bool replica_will_do = false);
  [[nodiscard]] bool suits_replica(const Statement& statement, const Request& request) const;
  void follow_catalog();
  [[nodiscard]] bool is_doubtful(const sql::Plan& plan, cache::Stamp stamp) const;
  bool await_catalog(const sql::Plan& plan, cache::Stamp stamp, bool preparing);
  [[nodiscard]] bool wants_probe(const Statement& statement, bool may_cache);
  void start_waiting(std::chrono::milliseconds limit);
  // Gives `ask` a function that ends the wait, and waits if `ask` returns true.
  bool await(std::chrono::milliseconds limit, const std::function<bool(std::function<void()>)>& ask);
  bool await_feeds_end(const sql::Effects& effects);
  bool await_intent(const Statement& statement, const Request& request, cache::Stamp stamp);
  [[nodiscard]] std::optional<WriteSet> writes_of(const Statement& statement, const Request& request,
                                                  cache::Stamp stamp) const;
  [[nodiscard]] bool may_commit(const sql::Plan& plan) const {
    return plan.effects.may_commit || !transaction_.surely_open();
  }
  Decision relay(Statement& statement, const Request& request, cache::Birth now, sql::Reason reason,
                 std::unique_ptr<Fill> fill = {});
  void ran_replaced_code();
  void follow_prepared(const sql::Plan& plan, bool succeeded);

  // lookup.cpp: whether a read may use the cache, and the look-up itself.
  [[nodiscard]] sql::Reason refusal(const Statement& statement, const Request& request, cache::Stamp stamp) const;
  [[nodiscard]] sql::Reason refusal_under(const rules::Rule& rule, const sql::Plan& plan, const Request& request,
                                          cache::Stamp stamp) const;
  [[nodiscard]] sql::Reason refusal_by_state(const Statement& statement) const;
  [[nodiscard]] bool keeps_meaning(const Statement& statement) const;
  [[nodiscard]] bool has_settings(const sql::Plan& plan) const;
  [[nodiscard]] std::uint64_t privileges() const;
  cache::Key build_key(const Statement& statement, const Request& request);
  [[nodiscard]] bool is_unchanged(cache::Stamp stamp, cache::Dependencies dependencies, const rules::Rule& rule) const;
  [[nodiscard]] bool is_current(cache::Birth birth, cache::Dependencies dependencies, const rules::Rule& rule) const {
    return desk_.now - birth.time < rule.ttl && is_unchanged(birth.stamp, dependencies, rule);
  }
  [[nodiscard]] std::chrono::milliseconds max_age(const rules::Rule& rule) const {
    return background_ != nullptr ? std::min(rule.ttl, background_->max_age) : rule.ttl;
  }
  std::optional<Decision> await_currency(Statement& statement, const Request& request, cache::Birth now);
  bool await_first_proof(StopCause cause, cache::Instant arrival);
  Decision without_proof(Statement& statement, const Request& request, cache::Birth now, sql::Reason reason);
  [[nodiscard]] bool can_serve(const cache::Entry& entry, const Planned& planned,
                               std::chrono::milliseconds max_age) const;
  [[nodiscard]] bool can_serve(const cache::Entry& entry, const Planned& planned) const {
    return can_serve(entry, planned, max_age(*planned.rule));
  }
  Decision look_up(Statement& statement, const Request& request, cache::Birth now);
  Decision miss(Statement& statement, const Request& request, cache::Birth now, const cache::Key& key,
                const cache::Entry* stale);
  Decision lead(Statement& statement, const Request& request, cache::Birth now, cache::Permit permit,
                std::unique_ptr<Lease> lease);
  Decision ask_fleet(const Statement& statement, const cache::Key& key, cache::Permit permit, bool can_wait,
                     bool has_stale);
  Decision resume_lead(Statement& statement, const Request& request, cache::Birth now);
  [[nodiscard]] std::chrono::milliseconds fill_wait() const;
  Decision serve(Statement& statement, const Request& request, cache::Birth now, const cache::Entry& entry,
                 observe::Outcome outcome);

  // expiry.cpp: old entries, and work in the background.
  [[nodiscard]] std::optional<Recipe> recipe_for(const Statement& statement, const Request& request,
                                                 std::chrono::milliseconds max_age) const;
  void plan_renewal(const Statement& statement, const Request& request, const cache::Entry& entry);
  [[nodiscard]] bool may_revalidate(const cache::Entry& entry, const Planned& planned) const;
  bool revalidate(const Statement& statement, const Request& request, const cache::Entry& entry);
  [[nodiscard]] bool outlasts_outage(const cache::Entry& entry, const Planned& planned) const;
  std::optional<Decision> guard_against_outage(Statement& statement, const Request& request, cache::Birth now,
                                               const cache::Entry& entry);
  Decision decline(sql::Reason reason);

  // counting.cpp: statistics, and what advice is made from.
  void renew_meter(const Planned& planned);
  const observe::Meter& meter(const Planned& planned) {
    if (planned.meter.generation != desk_.recorder.generation()) renew_meter(planned);
    return planned.meter;
  }
  void count_answer(const Ticket& ticket, bool succeeded);
  void rehearse(const Statement& statement, const Request& request, cache::Birth now);
  static std::uint64_t hash_values(const Statement& statement, const Request& request);

  Desk& desk_;
  Backend& backend_;
  const cache::Waker& waker_;
  Loan* loan_;  // Null when the client has a server connection of its own.
  Background* background_ = nullptr;
  std::string database_;
  std::string cancel_key_;
  StateTracker state_;
  Transaction transaction_;
  Writes writes_;
  Attempt attempt_;

  CatalogView catalog_;
  std::optional<std::uint64_t> catalog_generation_;
  // MySQL reads an account's privileges at login, and some again when the database or the role changes.
  cache::Instant started_;
  cache::Stamp login_began_;
  cache::Stamp privileges_read_;
  std::uint64_t privileges_ = 0;
  std::uint64_t private_salt_;  // In a key, it keeps the entry for this session alone.

  std::map<std::string, std::string, std::less<>> prepared_;  // By SQL's PREPARE.
  observe::LoopWatch loops_;
  std::uint64_t key_hash_ = 0;  // Of the read on offer.
  std::uint64_t statements_ = 0;
  std::uint64_t hits_ = 0;
  cache::Instant last_answered_;
  cache::Stamp probe_sent_{};
  std::size_t unanswered_work_ = 0;
  bool batch_open_ = false;
  bool state_unanswered_ = false;
};

}  // namespace cistern::session
