#include "session/context.hpp"

namespace cistern::session {

bool SessionContext::secure_server() {
  if (!from_server.empty()) {
    fail(Fault::server_lost, "the database sent data ahead of the TLS handshake");
    return false;
  }
  transport.secure_server();
  return true;
}

void SessionContext::start_policy(policy::ServerConnection& server, const policy::Identity& identity,
                                  sql::Syntax syntax, invalidation::Stamp login_began) {
  policy = std::make_unique<policy::Policy>(worker, server, waker, identity, syntax, login_began);
}

std::optional<bool> SessionContext::logins_run_code(const std::string& database) const {
  const auto published = worker.backend.catalog.peek(database);
  const auto schema = published ? published->schema() : nullptr;
  return schema ? std::optional(schema->logins_run_code) : std::nullopt;
}

Step SessionContext::fail(Fault fault, std::string_view cause) {
  if (std::exchange(over_, true)) return stalled;
  const bool is_known = fault_reports == FaultReports::unless_server_lost && fault == Fault::server_lost;
  // An error cannot go in the middle of one of the server's messages.
  if (server_rest.size == 0 && !is_known && fault_reports != FaultReports::none)
    to_client.append(errors->encode_fault(fault, "Cistern: " + std::string(cause)));
  return stalled;
}

Step SessionContext::end_with(const Refusal& refusal) {
  if (std::exchange(over_, true)) return stalled;
  if (background && refusal.kind == Refusal::Kind::permanent)
    background->result = {policy::RefreshResult::Kind::failed, "the login was refused with " + refusal.sql_state};
  to_client.append(errors->encode_refusal(refusal));
  return stalled;
}

}  // namespace cistern::session
