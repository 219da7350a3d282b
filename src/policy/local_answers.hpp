// The statements that Cistern answers without the server: settings, the ends of a transaction, reads of the session's
// own state, and preparations. Each is relayed once from a given state, and its reply is kept in the `StateGraph`.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "policy/client_state.hpp"

namespace cistern::policy {

struct LocalAnswer {
  KnownReply reply;
  SettingChange change;
  bool undoes_settings = false;  // It ends a PostgreSQL transaction, and the client must hear of the old values.
};

// What the protocol has made of a local answer.
struct LocalOutcome {
  Messages messages;
  ServerStatus status;
  sql::Syntax syntax;
};

class LocalAnswers {
 public:
  explicit LocalAnswers(ClientState& client) : client_(client) {}

  // For a statement with `LocalTerms`, when the server has nothing of the client's left to answer.
  bool find(const Offer& offer);
  // Valid after `find` has returned true.
  [[nodiscard]] const LocalAnswer& answer() const { return answer_; }
  void answered_locally(const Statement& statement, LocalOutcome outcome);

  // For every relayed statement, in place of `StateTracker::sent`. `is_first`: nothing is unanswered ahead of it.
  std::shared_ptr<Recording> sent(const Offer& offer, bool is_first);
  void answered(const InFlightStatement& statement, Verdict verdict);
  // PostgreSQL has sent this ParameterStatus.
  void reported(std::string_view message);
  void ready(ServerStatus status, bool drained);

  // The reply to preparing a statement, if that need not be sent yet. Otherwise `recording` may be given one.
  cache::EntryPtr find_preparation(const Offer& offer, std::shared_ptr<Recording>& recording);
  void store(Recording& recording);

 private:
  // A relayed setting, whose effect is certain only when its batch has ended.
  struct Arrival {
    std::shared_ptr<Recording> recording;
    SettingChange change;
    NamedSettings named;
    bool has_succeeded = false;
  };

  [[nodiscard]] bool is_enabled(const Offer& offer) const;
  // The part of the key that names the statement. Absent if its reply may depend on more than that and the state.
  std::optional<std::string> describe(const Offer& offer, SettingChange& change) const;
  [[nodiscard]] std::optional<SettingChange> change_of(const Offer& offer) const;
  [[nodiscard]] bool describe_setting(const Offer& offer, SettingChange& change) const;
  [[nodiscard]] bool may_answer(const Offer& offer) const;
  [[nodiscard]] std::optional<KnownReply> look_up(const std::string& description) const;
  [[nodiscard]] std::shared_ptr<Recording> record(const Offer& offer, const std::string& description,
                                                  std::vector<invalidation::Tag> definitions = {}) const;
  void note_created_settings(const Offer& offer);
  void apply_setting(const analysis::Plan& plan, Deferred deferred, ServerStatus status);
  [[nodiscard]] Deferred::Kind kind_of_setting(const SettingChange& change) const;

  ClientState& client_;
  LocalAnswer answer_;
  std::unique_ptr<Arrival> arrival_;
  bool may_hold_objects_ = false;  // Such as locks, cursors or SQL's prepared statements.
};

}  // namespace cistern::policy
