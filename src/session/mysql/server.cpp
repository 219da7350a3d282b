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

bool Server::ask_for_gtids(const analysis::Plan& plan) {
  if (!analysis::writes_or_redefines(plan)) return false;
  // The question would replace ROW_COUNT().
  if (!state_.is_mariadb() || plan.effects.reads_diagnostics || !state_.policy().writes().is_followed()) return false;
  if (std::exchange(reports_gtids(), true)) return false;
  channel_.run({.text = std::string(pool::mysql::report_gtids_query)});
  return true;
}

void Server::replay_hits() {
  Diagnostics& diagnostics = state_.diagnostics;
  const bool was_ok = diagnostics.last == Diagnostics::Last::local_ok ||
                      (diagnostics.last == Diagnostics::Last::server && diagnostics.row_count_is_zero);
  const std::uint64_t rows = found_rows_to_replay().value_or(0);
  channel_.run({.text = diagnostics.replay(rows, state_.is_mariadb()),
                .done = [&diagnostics, rows](const pool::InternalResult&) { diagnostics.server_found_rows = rows; }});
  if (was_ok) channel_.run({.text = Diagnostics::empty_statement(state_.is_mariadb())});
}

// A statement that may or may not set FOUND_ROWS() has to find the client's count on the server. So has a write, since
// a replay after it would replace ROW_COUNT(), which a statement may ask for together with FOUND_ROWS().
void Server::keep_found_rows_through(const analysis::Plan& plan) {
  Diagnostics& diagnostics = state_.diagnostics;
  const analysis::Effects& effects = plan.effects;
  const bool may_set = effects.found_rows == analysis::FoundRows::unknown;
  const bool counts_rows = effects.private_view && !plan.is_read && !plan.change && !diagnostics.server_has_warnings &&
                           diagnostics.found_rows;
  if (effects.reads_diagnostics || !(may_set || counts_rows) || diagnostics.count_is_unread()) return;
  const std::optional<std::uint64_t> rows = found_rows_to_replay();
  if (rows && !diagnostics.server_gives(*rows))
    channel_.send_ahead(wire::encode_query(diagnostics.replay(*rows, state_.is_mariadb()), channel_.capabilities),
                        false);
  diagnostics.found_rows.reset();
}

// On MySQL every statement replaces the warnings, so the last one that Cistern answered must be the last that runs.
void Server::restore_warnings_for(const analysis::Plan& plan) {
  Diagnostics& diagnostics = state_.diagnostics;
  std::string last = std::exchange(diagnostics.warned_setting, {});
  if (!plan.effects.reads_warnings || state_.is_mariadb()) return;
  if (!last.empty()) {
    diagnostics.server_has_warnings = true;
  } else if (diagnostics.last != Diagnostics::Last::server && !diagnostics.server_has_warnings) {
    last = Diagnostics::empty_statement(false);
  } else {
    return;
  }
  channel_.send_ahead(wire::encode_query(last, channel_.capabilities), false);
}

Step Server::fail_late(const wire::Packet& packet, Prepared& prepared) {
  state_.policy().withdraw();
  prepared.has_long_data = false;
  channel_.write(std::exchange(prepared.late_error, {}));
  return channel_.drop(packet);
}

void Server::note_tracked_variables(const analysis::Plan& plan) {
  if (std::ranges::count(plan.effects.sets, pool::mysql::tracked_list_variable) > 0) reports_gtids() = false;
}

}  // namespace cistern::session::mysql
