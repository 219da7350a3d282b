#include "session/checked_login.hpp"

#include <spdlog/spdlog.h>

namespace cistern::session {

bool login_must_wait(SessionContext& context, const pool::PoolLease& lease, std::string_view user) {
  return lease.logins().throttle.must_wait(context.transport.client_host().append(user), context.worker.now);
}

Step refuse_login(SessionContext& context, const pool::PoolLease& lease, std::string_view user,
                  const Refusal& refusal) {
  const std::string host = context.transport.client_host();
  lease.logins().throttle.failed(host + std::string(user), context.worker.now);
  lease.logins().directory.doubt(std::string(user));
  spdlog::warn("refused a login as {} from {}", rules::quote(user), host);
  return context.end_with(refusal);
}

std::optional<std::shared_ptr<const config::User>> await_user(SessionContext& context, pool::PoolLease& lease,
                                                              const std::string& name) {
  std::optional<pool::UserDirectory::Answer> answer = lease.find_user(name);
  if (!answer) return std::nullopt;
  const std::string& obstacle = answer->user ? answer->user->obstacle : answer->failure;
  if (obstacle.empty()) return std::move(answer->user);
  context.end_with(answer->user ? Refusal::of_login(obstacle) : Refusal{"08006", 1158, "Cistern: " + obstacle});
  return std::nullopt;
}

std::shared_ptr<const pool::LoginResult> await_server_login(SessionContext& context, pool::PoolLease& lease) {
  using Connection = policy::ServerConnection;
  if (std::shared_ptr<const pool::LoginResult> login = lease.known_login()) return login;
  const Connection::Availability availability = lease.acquire(nullptr, Connection::Host::primary);
  if (availability == Connection::Availability::refused) context.end_with(lease.take_refusal());
  return availability == Connection::Availability::ready ? lease.known_login() : nullptr;
}

Step BackgroundLogin::step_client(std::string_view /*input*/) {
  const std::shared_ptr<const pool::LoginResult> login = await_server_login(context_, lease_);
  if (!login) return stalled;
  start_(*login);
  if (!lease_.request().settings) context_.policy->adopt_state(login->state, login->began);
  context_.policy->work_for(*context_.background);
  finish();
  return stalled;
}

}  // namespace cistern::session
