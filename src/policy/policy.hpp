// The cache policy of one logged-in session, the same for both protocols. It puts its parts in order, and decides
// little by itself.
//
// A protocol offers each statement to `decide`, does what the decision says, and offers it again unless the decision
// was `hit`, `answer`, `relay`, `cancel`, `fail` or `refuse`. It calls `seal` when it has sent a batch, `answered` for
// each relayed statement, and `ready` when the server has finished a batch, before the client can hear of that.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "policy/client_state.hpp"
#include "policy/local_answers.hpp"
#include "policy/lookup_result.hpp"
#include "policy/session_planner.hpp"
#include "policy/statement_counter.hpp"
#include "policy/write_path.hpp"

namespace cistern::policy {

class Policy {
 public:
  // As for `ClientState`.
  Policy(WorkerContext& worker, ServerConnection& server, const cache::Waker& waker, const Identity& identity,
         sql::Syntax syntax, invalidation::Stamp login_began);

  // Takes the answer to a probe that another connection of the same account sent at `stamp`.
  void adopt_state(std::span<const std::string> row, invalidation::Stamp stamp);
  // Makes this the policy of a session without a client. `background` must outlive it.
  void work_for(BackgroundRead& background) { client_.background = &background; }

  SessionPlanner& planner() { return planner_; }
  WritePath writes() { return WritePath(client_); }

  // For a statement that may outlive its batch. It has an origin once the decision is `relay`, or `hit` with the reply
  // that describes it.
  Decision prepare(Statement& statement, const Request& request);
  // The server has described it, and the decision had this recording.
  void prepared(Recording& recording) { local_.store(recording); }
  Decision decide(Statement& statement, const Request& request);
  // The statement on offer will not be offered again.
  void withdraw() { client_.finish_attempt(); }

  [[nodiscard]] const LocalAnswer& local_answer() const { return local_.answer(); }
  void answered_locally(const Statement& statement, LocalOutcome outcome);
  // PostgreSQL: the client has heard of an error in a transaction whose BEGIN is deferred. The messages cause one.
  void fail_deferred_transaction(std::string messages);

  [[nodiscard]] std::string snapshot_query() const;
  void snapshot_deferred(std::string messages);
  std::string start_snapshot_read(const Statement& statement);
  void snapshot_read(bool succeeded);

  std::string start_question();
  // `row` is empty if the query was refused, and the statement can go on without it.
  void question_answered(std::vector<std::string> row) const;
  // The error would have met the statement itself, as a cancel, a timeout or a deadlock does.
  void question_failed(Refusal error) const;
  Refusal take_failure();

  std::string start_probe();
  // `row` is empty if the probe failed.
  void probed(std::span<const std::string> row);
  void start_discard();
  SessionPlans& routine_plans() { return client_.tracker.routine_plans(); }
  // The protocol sent something other than a statement that can take locks or a snapshot.
  void sent_preparation();
  void seal();
  void answered(InFlightStatement& statement, Verdict verdict);
  void ready(ServerStatus status);

  // The state changed by other means than a statement.
  void state_changed();
  // The same, where PostgreSQL's custom settings may be among what changed.
  void lose_settings();
  void syntax_reported(sql::Syntax syntax) { client_.tracker.report(syntax); }
  void parameter_reported(std::string_view message) { local_.reported(message); }

  [[nodiscard]] const Transaction& transaction() const { return *client_.transaction; }
  [[nodiscard]] const State& state() const { return client_.state(); }
  [[nodiscard]] const StateTracker& tracker() const { return client_.tracker; }
  [[nodiscard]] const StatementCounter& counter() const { return counter_; }
  [[nodiscard]] bool commit_unanswered() const { return client_.commits.commit_unanswered(); }
  [[nodiscard]] bool waiting() const { return client_.attempt.is_waiting(); }
  [[nodiscard]] std::chrono::milliseconds idle_timeout() const { return client_.tracker.idle_timeout(); }
  [[nodiscard]] invalidation::Stamp login_began() const { return client_.privileges.login_began(); }
  // As the console shows it.
  [[nodiscard]] std::string_view activity() const;
  // Of the statement that waits, or else of the last that the server is running.
  [[nodiscard]] std::optional<std::uint64_t> current_digest() const;

 private:
  cache::SnapshotTime begin_offer(const Statement& statement);
  std::optional<Action> try_locally(const Offer& offer);
  Action catch_up(const Request& request);
  [[nodiscard]] bool state_could_matter(const Offer& offer, analysis::Reason reason) const;
  Decision look_up(const Offer& offer);
  Decision carry_out(const Offer& offer, LookupResult result, std::uint64_t key);
  Decision serve(const Offer& offer, Serve serve, std::uint64_t key);
  Decision verify(const Offer& offer, cache::EntryPtr entry);
  // Absent if the transaction may be given the entry.
  std::optional<Decision> check_visibility(const Offer& offer, Serve serve);
  [[nodiscard]] bool keeps_snapshot(const Offer& offer) const;
  Decision bypass(const Offer& offer, analysis::Reason reason);
  [[nodiscard]] ServerConnection::Host host_for(const Offer& offer) const;
  Decision relay(const Offer& offer, analysis::Reason reason, std::unique_ptr<Fill> fill);
  void enter_epoch();
  void ran_new_code();
  void judge_writes(InFlightStatement& statement, Verdict verdict);
  [[nodiscard]] bool is_drained() const { return !batch_open_ && !client_.commits.batch_unanswered(); }

  ClientState client_;
  SessionPlanner planner_{client_};
  StatementCounter counter_{client_};
  LocalAnswers local_{client_};
  const bool state_follows_catalog_;

  cache::Instant last_answered_;
  invalidation::Stamp probe_sent_{};
  std::optional<invalidation::Stamp> first_relayed_;  // Since `enter_epoch` last allowed for new code.
  std::uint64_t offered_digest_ = 0;
  std::uint64_t sent_digest_ = 0;
  bool batch_open_ = false;
  bool state_unanswered_ = false;  // A statement that changes the state has been sent.
};

}  // namespace cistern::policy
