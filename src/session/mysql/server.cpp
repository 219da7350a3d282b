#include "session/mysql/server.hpp"

#include <algorithm>
#include <utility>

#include "pool/mysql/gtid_reports.hpp"

namespace cistern::session::mysql {

Step Server::forward(const wire::Packet& packet, Shape shape, Purpose purpose) {
  switch (acquire(nullptr, Host::primary)) {
    case Availability::waiting: return stalled;
    case Availability::refused: return channel_.answer_error(packet, take_refusal());
    case Availability::ready: break;
  }
  channel_.expect(shape, purpose);
  return channel_.forward(packet);
}

bool Server::ask_for_gtids(const sql::Plan& plan) {
  if (!sql::writes_or_redefines(plan)) return false;
  // The question would replace ROW_COUNT().
  if (!state_.is_mariadb() || plan.effects.reads_diagnostics || !state_.policy().writes().is_followed()) return false;
  if (std::exchange(reports_gtids(), true)) return false;
  channel_.run({.text = std::string(pool::mysql::report_gtids_query)});
  return true;
}

void Server::note_tracked_variables(const sql::Plan& plan) {
  if (std::ranges::count(plan.effects.sets, pool::mysql::tracked_list_variable) > 0) reports_gtids() = false;
}

}  // namespace cistern::session::mysql
