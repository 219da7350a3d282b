// What both protocols' logins do when Cistern checks them itself.
#pragma once

#include <functional>

#include "session/login.hpp"

namespace cistern::session {

// Absent while the login has to wait, or if it has been ended. Null for an unknown user.
std::optional<std::shared_ptr<const config::User>> await_user(SessionContext& context, pool::PoolLease& lease,
                                                              const std::string& name);
bool login_must_wait(SessionContext& context, const pool::PoolLease& lease, std::string_view user);
// Ends the session, and counts the failure.
Step refuse_login(SessionContext& context, const pool::PoolLease& lease, std::string_view user, const Refusal& refusal);

// Null until the server has shown that it accepts the lease's account. If it does not, the session ends.
std::shared_ptr<const pool::LoginResult> await_server_login(SessionContext& context, pool::PoolLease& lease);

// For a session without a client. It consumes nothing.
class BackgroundLogin final : public Login {
 public:
  // `start` must start the session's policy.
  using Start = std::function<void(const pool::LoginResult&)>;

  BackgroundLogin(SessionContext& context, pool::PoolLease& lease, Start start)
      : context_(context), lease_(lease), start_(std::move(start)) {}

  Step step_client(std::string_view input) override;

 private:
  SessionContext& context_;
  pool::PoolLease& lease_;
  Start start_;
};

}  // namespace cistern::session
