// Follows one session's state.
//
// Cistern does not interpret SET. A statement that may change the state makes it unknown, and the next statement that
// needs it has it read back from the server, unless the `StateGraph` knows where that statement leads. So only what the
// server accepted counts, however it was spelled.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "policy/backend.hpp"
#include "policy/created_settings.hpp"
#include "policy/server_status.hpp"
#include "policy/session_plans.hpp"
#include "policy/setting_change.hpp"
#include "policy/verdict.hpp"

namespace cistern::policy {

class StateTracker {
 public:
  // `now` is the thread's clock, and must outlive this.
  StateTracker(Backend& backend, const cache::Instant& now, const Identity& identity, sql::Syntax reported,
               invalidation::Stamp login_began);

  [[nodiscard]] const std::shared_ptr<const State>& current() const { return current_; }
  [[nodiscard]] const Place& place() const { return place_; }
  [[nodiscard]] const NamedSettings& named() const { return named_; }
  CreatedSettings& created() { return created_; }
  [[nodiscard]] const CreatedSettings& created() const { return created_; }
  // MySQL: false once the session may have temporary tables or settings that Cistern cannot see.
  [[nodiscard]] bool knowable() const { return knowable_; }
  // False when backslashes and bytes beyond ASCII may not mean what `current()->syntax` says.
  [[nodiscard]] bool syntax_is_certain() const { return current_->known || syntax_is_reported_; }
  [[nodiscard]] bool awaits_login_state() const { return origin_ == Fingerprint() && is_as_at_login_; }
  [[nodiscard]] bool login_ran_code() const { return login_ran_code_; }
  // Whether RESET ALL would change nothing.
  [[nodiscard]] bool is_as_after_reset() const { return resets_ != Resets::needed; }
  [[nodiscard]] invalidation::Stamp read_at() const { return read_at_; }
  [[nodiscard]] std::chrono::milliseconds idle_timeout() const { return idle_timeout_; }
  // PostgreSQL: how long the open transaction's changes of state last. Absent if it has made none.
  [[nodiscard]] std::optional<SettingChange::Lasts> transaction_changes() const {
    return undo_ ? std::optional(undo_->lasts) : std::nullopt;
  }
  SessionPlans& routine_plans() { return routine_plans_; }
  [[nodiscard]] SessionPlans::Fit routine_plans_fit() const { return routine_plans_.fit(current_->meaning); }

  // Null if its value is not known. It is valid until the next call.
  const std::string* setting(const std::string& name);

  void sent(const analysis::Effects& effects);
  // In place of `sent`. It gives what `arrived` needs, once the statement has succeeded with nothing sent behind it.
  NamedSettings sent(const SettingChange& change, bool in_transaction);
  void arrived(const SettingChange& change, NamedSettings named, const Fingerprint& path);
  // `meaning` is that of the state that it was sent in, if that was known.
  void answered(const analysis::Plan& plan, Verdict verdict, std::optional<std::uint64_t> meaning);
  // The server is ready for more. `drained`: it has nothing left to answer.
  void ready(ServerStatus status, bool drained);
  // The server said how it now splits text.
  void report(sql::Syntax syntax);
  // The same, for a statement that Cistern has answered.
  void expect(sql::Syntax syntax) { reported_ = syntax; }
  void forget();
  // The epoch has moved. With `follows`, that may have changed this session's own state.
  void outdate(bool follows);
  // Takes the state from the graph, if that has it by now.
  void recall() {
    if (!current_->known) recall_path();
  }

  [[nodiscard]] bool can_probe() const { return failed_probes_ < max_failed_probes; }
  // Includes `settings` in the probes to come. False if they cannot be asked for.
  bool want(std::span<const std::string> settings);
  [[nodiscard]] std::string probe_query() const;
  struct Answer {
    std::span<const std::string> row;  // Empty if the probe failed.
    invalidation::Stamp sent_at{};
    bool in_transaction = false;
    bool may_share = true;  // Its connection is as a new login would now be.
  };
  void probed(const Answer& answer);

 private:
  static constexpr int max_failed_probes = 3;

  enum class Resets : std::uint8_t { idle, only_settings_idle, needed };
  enum class Source : std::uint8_t { probe, graph };
  struct Saved {
    std::shared_ptr<const State> state;  // Null if nothing is known.
    Place place;
  };
  // PostgreSQL undoes a SET with its transaction, and SET LOCAL in any case.
  struct Undo {
    Saved before;
    SettingChange::Lasts lasts = SettingChange::Lasts::partly;
    Saved last;  // When its end was sent.
  };

  [[nodiscard]] bool is_postgres() const { return probe_.flavour == Flavour::postgres; }
  void recall_path();
  void leave_state(SettingChange::Lasts lasts, bool in_transaction);
  void end_sent(const analysis::Effects& effects);
  void lose_transaction();
  void end_transaction();
  void add_temporaries(std::span<const analysis::TemporaryObject> objects);
  void lose_temporaries();
  void add_variables(std::span<const std::string> names);
  [[nodiscard]] std::optional<std::string> key_of_setting(const std::string& name) const;
  void share(const Fingerprint& path);
  void publish(State state);
  void adopt(std::shared_ptr<const State> state, Place place);

  Backend& backend_;
  const cache::Instant& now_;
  Probe probe_;
  std::string identity_;
  std::string login_;     // With the epoch of its start.
  Fingerprint origin_{};  // Equal for sessions whose logins left the same state.
  sql::Syntax reported_;
  std::shared_ptr<const State> current_;
  Place place_;
  Source source_ = Source::probe;
  NamedSettings named_;
  CreatedSettings created_;
  std::string all_custom_;
  std::optional<Undo> undo_;
  std::optional<NamedSettings::Outcome> outcome_;  // Of the open transaction, once that is settled.
  bool end_is_sent_ = false;
  SessionPlans routine_plans_;
  invalidation::Stamp read_at_{};
  std::chrono::milliseconds idle_timeout_{};
  int failed_probes_ = 0;
  Resets resets_;
  const bool login_ran_code_;
  const bool login_gave_custom_;
  bool is_as_at_login_ = true;
  bool temporaries_may_return_ = false;  // The open transaction may have dropped some that were never listed.
  bool knowable_ = true;
  bool syntax_is_reported_;
};

}  // namespace cistern::policy
