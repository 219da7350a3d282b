#pragma once

#include <string>

#include "pool/account_state.hpp"
#include "session/postgres/state.hpp"

namespace cistern::session::postgres {

// The application_name that a pooled client gave at its login. Clients with different names share connections, which
// therefore log in with none, and so Cistern has to follow each reset with a SET.
class LoginName {
 public:
  explicit LoginName(SessionState& state) : state_(state) {}

  // `of_connections` is what a reset gives on the server.
  void logged_in(std::string name, std::string of_connections);
  [[nodiscard]] bool exists() const { return !name_.empty(); }
  // Each follows the statement's messages.
  void sent(const analysis::Effects& effects);
  // Returns true if it has sent another deferred batch.
  bool deferred_sent(const analysis::Effects& effects);
  // The transaction that reset it has failed.
  void undone() { stage_ = Stage::kept; }
  // A routine may have reset it. The name is then added to the settings, and is due to be restored.
  void check(pool::Settings& settings);

  // Returns true if it has sent the SET that was due.
  bool restore();
  // What the client is to get for a ParameterStatus.
  [[nodiscard]] std::string own_report(const wire::Message& report) const;

 private:
  enum class Stage : std::uint8_t { kept, reset, restored_ahead };

  [[nodiscard]] bool is_reset_by(const analysis::Effects& effects) const {
    return !name_.empty() && effects.resets_application_name && !effects.may_roll_back;
  }
  [[nodiscard]] std::string set_query() const;

  SessionState& state_;
  std::string name_;  // Empty if there is nothing to restore.
  std::string of_connections_;
  Stage stage_ = Stage::kept;
};

}  // namespace cistern::session::postgres
