#include "session/mysql/state.hpp"

#include <cstdlib>

namespace cistern::session::mysql {

std::optional<Diagnostics::Count> SessionState::count_left(bool succeeded) const {
  const analysis::Effects& effects = running.statement.planned->plan.effects;
  if (effects.found_rows == analysis::FoundRows::kept) return std::nullopt;
  if (effects.found_rows == analysis::FoundRows::unknown) return Diagnostics::Unknown::unread;
  if (effects.found_rows == analysis::FoundRows::matched) {
    if (is_mariadb() || !succeeded) return std::nullopt;
    return running.matched_rows ? Diagnostics::Count(*running.matched_rows) : Diagnostics::Unknown::unread;
  }
  // Only MariaDB counts the rows of a read that fails halfway.
  if (!channel.reply.had_result_set() || (!succeeded && !is_mariadb())) return std::nullopt;
  const std::uint64_t rows = running.statement.traffic.rows;
  // An empty page does not show how many rows FOUND_ROWS() counts before it.
  if (!succeeded || effects.calculates_found_rows || (rows == 0 && running.skipped_rows > 0))
    return Diagnostics::Unknown::unread;
  return rows + running.skipped_rows;
}

void SessionState::save_found_rows() {
  diagnostics.keep_known_count();
  if (!diagnostics.count_is_unread()) return;
  channel.run(pool::InternalQuery::asking(std::string(found_rows_query), [this](const pool::InternalResult& result) {
    if (!result.row.empty()) diagnostics.found_rows = std::strtoull(result.row[0].c_str(), nullptr, 10);
    diagnostics.server_found_rows = Diagnostics::Unknown::unrelated;
  }));
}

Step SessionState::send_probe() {
  save_found_rows();
  return channel.run(pool::InternalQuery::asking(
      policy().start_probe(), [this](const pool::InternalResult& result) { policy().probed(result.row); }));
}

}  // namespace cistern::session::mysql
