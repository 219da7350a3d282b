#include "session/mysql/carried_state.hpp"

#include <cstdlib>

namespace cistern::session::mysql {

void CarriedState::clear() { values_ = {.internal_queries_before = state_.channel.internal_queries_sent()}; }

bool CarriedState::save() {
  // SHOW WARNINGS also shows whether an error has ended the transaction.
  if (state_.diagnostics.server_has_warnings || !state_.channel.status.certain) {
    save_warnings();
    return true;
  }
  if (state_.diagnostics.count_is_unread()) {
    state_.save_found_rows();
    return true;
  }
  if (last_id_is_saved()) return false;
  save_last_id();
  return true;
}

void CarriedState::save_warnings() {
  const auto keep = [this](pool::InternalResult& result) {
    state_.diagnostics.server_has_warnings = false;
    values_.warnings = result.succeeded && result.rows > 0 ? std::move(result.reply) : std::string();
    if (!result.succeeded) lease_.pin(analysis::PinReason::other);
  };
  state_.channel.run({.text = "SHOW WARNINGS", .keep = pool::InternalQuery::Keep::reply, .done = keep});
}

void CarriedState::save_last_id() {
  const auto keep = [this](const pool::InternalResult& result) {
    const std::uint64_t id = result.row.empty() ? 0 : std::strtoull(result.row[0].c_str(), nullptr, 10);
    if (id != 0 || values_.last_id_place == LastIdPlace::restored) values_.last_id = id;
    values_.last_id_place = LastIdPlace::saved;
    if (!result.succeeded) lease_.pin(analysis::PinReason::other);
  };
  state_.channel.run(
      pool::InternalQuery::asking("SELECT CAST(LAST_INSERT_ID() AS BINARY), LAST_INSERT_ID(0) LIMIT 1", keep));
}

bool CarriedState::restore_last_id(const analysis::Effects& effects) {
  // A statement that sets it to zero shows that only on a connection that had the old value.
  if (!effects.reads_last_id && !effects.moves_sequence) return false;
  if (values_.last_id == 0 || values_.last_id_place == LastIdPlace::restored) return false;
  values_.last_id_place = LastIdPlace::restored;
  if (!state_.is_mariadb()) state_.save_found_rows();
  const auto done = [this](const pool::InternalResult&) {
    // MySQL runs DO as a read.
    if (!state_.is_mariadb()) state_.diagnostics.server_found_rows = Diagnostics::Unknown::unrelated;
  };
  state_.channel.run(
      {.text = "DO IF(LAST_INSERT_ID(), 0, LAST_INSERT_ID(" + std::to_string(values_.last_id) + "))", .done = done});
  return true;
}

CarriedState::Diagnosis CarriedState::diagnose(const analysis::Plan& plan) const {
  const analysis::Effects& effects = plan.effects;
  if (values_.is_replayed || (!effects.reads_found_rows && !effects.reads_diagnostics)) return Diagnosis::intact;
  const Diagnostics& hits = state_.diagnostics;
  const bool last_was_local = hits.last != Diagnostics::Last::server;
  if (effects.shows_warnings && !last_was_local && hits.server_has_warnings) return Diagnosis::intact;
  const bool has_count = !hits.found_rows && !hits.server_gives(Diagnostics::Unknown::unrelated);
  const bool is_overwritten =
      effects.counts_rows && state_.channel.internal_queries_sent() != values_.internal_queries_before;
  const bool has_diagnostics = lease_.has_same_connection() && !is_overwritten && !last_was_local;
  if ((has_count || !effects.reads_found_rows) && (has_diagnostics || !effects.reads_diagnostics))
    return Diagnosis::intact;

  const bool knows_found_rows = hits.found_rows || values_.found_rows;
  if (effects.reads_found_rows && !knows_found_rows && plan.bypass != analysis::Reason::not_understood)
    return Diagnosis::lost;
  // A replay is a read, which leaves no warning and a ROW_COUNT() of -1.
  const bool differs_from_read = effects.counts_rows ? values_.last_set_row_count : !values_.warnings.empty();
  return effects.reads_diagnostics && !last_was_local && differs_from_read ? Diagnosis::lost : Diagnosis::needs_replay;
}

std::uint64_t CarriedState::found_rows_to_replay() {
  if (state_.diagnostics.found_rows) values_.found_rows = state_.diagnostics.found_rows;
  return values_.found_rows.value_or(0);
}

void CarriedState::hit_served() {
  values_.is_replayed = false;
  // On the server the read would have cleared the warnings, which outlive only statements that use no table.
  values_.warnings.clear();
}

void CarriedState::command_finished(bool succeeded) {
  using Linger = pool::PoolLease::Linger;
  if (!succeeded || state_.channel.reply_warned) {
    values_.warnings.clear();
    lease_.linger(lease_.request().account_state->asks_about_last_statement ? Linger::regardless
                                                                            : Linger::unless_wanted);
  }
  if (state_.channel.purpose == Purpose::statement) statement_finished(succeeded);
}

void CarriedState::statement_finished(bool succeeded) {
  const analysis::Plan& plan = state_.running.statement.planned->plan;
  const bool had_result_set = state_.channel.reply.had_result_set();
  values_.internal_queries_before = state_.channel.internal_queries_sent();
  values_.is_replayed = false;
  values_.last_set_row_count = !had_result_set || !succeeded;
  if (const std::optional<Diagnostics::Count> count = state_.count_left(succeeded)) {
    const auto* const rows = std::get_if<std::uint64_t>(&*count);
    values_.found_rows = rows != nullptr ? std::optional(*rows) : std::nullopt;
    // Reading it would replace ROW_COUNT(), and the client's next statement usually makes that needless.
    if (rows == nullptr) lease_.linger(pool::PoolLease::Linger::unless_wanted);
  }
  if (plan.effects.uses_tables) values_.warnings.clear();
  // Only the OK packet of a plain write shows a new id.
  const bool may_hide_id = !succeeded || !plan.user_code.empty() || (plan.effects.private_view && had_result_set);
  if (plan.effects.moves_sequence || (!plan.is_read && may_hide_id)) saw_insert_id();
}

}  // namespace cistern::session::mysql
