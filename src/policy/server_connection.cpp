#include "policy/server_connection.hpp"

namespace cistern::policy {
namespace {

// If a deferred statement ahead of it fails, its result is dropped and nothing remains of it.
bool leaves_no_trace(const analysis::Plan& plan) {
  return plan.is_read && plan.bypass != analysis::Reason::side_effect &&
         plan.effects.state == analysis::StateChange::none;
}

}  // namespace

ServerConnection::Availability ServerConnection::acquire(const Statement* statement, Host host) {
  if (const Availability availability = attach(host); availability != Availability::ready) return availability;
  for (const Deferred& each : deferred_.take()) {
    ++deferred_.unanswered;
    send_deferred(each);
    if (!each.planned) continue;
    sent(each.planned->plan, {});
    answered(each.planned->plan, Verdict::succeeded, 1);
  }
  if (statement == nullptr) return Availability::ready;
  if (deferred_.unanswered > 0 && !leaves_no_trace(statement->planned->plan)) return Availability::waiting;
  return set_up(*statement);
}

ServerConnection::Availability ServerConnection::catch_up() {
  if (deferred_.empty() && deferred_.unanswered == 0) return Availability::ready;
  const Availability availability = acquire(nullptr, Host::primary);
  return availability == Availability::ready && deferred_.unanswered > 0 ? Availability::waiting : availability;
}

}  // namespace cistern::policy
