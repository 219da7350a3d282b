#include "session/mysql/carried_state.hpp"

#include <cstdlib>

namespace cistern::session::mysql {

void CarriedState::clear() {
  values_ = {};
  state_.diagnostics.row_count_is_zero = true;
}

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
  if (std::exchange(values_.must_clear_warnings, false)) {
    state_.diagnostics.keep_known_count();
    state_.channel.run({.text = Diagnostics::read_finding(0, state_.is_mariadb())});
    return true;
  }
  if (values_.last_id_place == LastIdPlace::saved) return false;
  save_last_id();
  return true;
}

void CarriedState::connection_left() {
  values_.last_id_place = LastIdPlace::saved;
  values_.has_written = values_.must_clear_warnings = values_.is_replayed = false;
}

void CarriedState::save_warnings() {
  const auto keep = [this](const pool::InternalResult& result) {
    state_.diagnostics.server_has_warnings = false;
    values_.warnings = SavedWarnings(result.reply, state_.channel.capabilities, values_.warning_count);
    values_.must_clear_warnings = result.rows > 0 || values_.warning_count > 0;  // max_error_count may hide them.
    if (!result.succeeded) lease_.pin(analysis::PinReason::other);
  };
  state_.channel.run({.text = "SHOW WARNINGS", .keep = pool::InternalQuery::Keep::reply, .done = keep});
}

// Under sql_auto_is_null the connection itself remembers the insert, for `id IS NULL`.
void CarriedState::save_last_id() {
  const auto keep = [this](const pool::InternalResult& result) {
    const bool was_restored = std::exchange(values_.last_id_place, LastIdPlace::saved) == LastIdPlace::restored;
    if (result.row.size() != 3) return lease_.pin(analysis::PinReason::other);
    const std::uint64_t id = std::strtoull(result.row[0].c_str(), nullptr, 10);
    if (id != 0 || was_restored) values_.last_id = id;
    if (id != 0 && result.row[1] == "1") lease_.pin(analysis::PinReason::other);
    saw_gtid(result.row[2]);
  };
  state_.diagnostics.keep_known_count();
  state_.channel.run(pool::InternalQuery::asking(
      std::string(
          "SELECT CAST(LAST_INSERT_ID() AS BINARY), CAST(IF(@@sql_auto_is_null, 1, LAST_INSERT_ID(0)) AS BINARY), ") +
          (state_.is_mariadb() ? "CAST(@@last_gtid AS BINARY)" : "NULL") + " LIMIT 1",
      keep));
}

// The server may report late what another client's commit has left.
void CarriedState::saw_gtid(std::string_view gtid) {
  std::string& known = lease_.connection().last_gtid;
  if (gtid == known || gtid.find_first_not_of("0123456789-") != std::string_view::npos) return;
  known = gtid;
  if (values_.has_written && !gtid.empty()) values_.last_gtid = gtid;
}

bool CarriedState::prepare_for(const analysis::Effects& effects) {
  const bool needs_gtid =
      effects.reads_last_gtid && values_.last_id_place != LastIdPlace::saved && !effects.reads_last_id;
  const bool needs_queries = needs_gtid || effects.reads_last_id || effects.reads_found_rows;
  // Cistern's own queries would clear them.
  if (effects.reads_warnings && needs_queries && state_.diagnostics.server_has_warnings && !effects.hides_reads) {
    save_warnings();
    return true;
  }
  if (!needs_gtid) return restore_last_id(effects);
  state_.save_found_rows();
  save_last_id();
  return true;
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

OwnValues CarriedState::values_missing_for(const analysis::Effects& effects) const {
  const bool has_row_count = lease_.has_same_connection() && state_.diagnostics.last == Diagnostics::Last::server &&
                             state_.channel.internal_queries_sent() == values_.internal_queries_before;
  OwnValues missing;
  if (effects.counts_rows && !has_row_count) missing.row_count = values_.row_count;
  if (effects.reads_warnings && !values_.warnings.empty()) {
    // MySQL shows a statement's own variables the counts of the one before.
    const bool clears_them = (state_.is_mariadb() || effects.hides_reads) && values_.opens_table;
    if (!clears_them) missing.conditions = values_.warnings.counts();
  }
  if (effects.reads_last_gtid && values_.last_gtid != lease_.connection().last_gtid)
    missing.last_gtid = values_.last_gtid;
  return missing;
}

CarriedState::Need CarriedState::diagnose(const Statement& statement) {
  const analysis::Plan& plan = statement.planned->plan;
  const analysis::Effects& effects = plan.effects;
  const Diagnostics& hits = state_.diagnostics;
  values_.opens_table = !values_.warnings.empty() && begins_by_opening_table(statement);
  const bool has_count = !hits.found_rows && !hits.server_gives(Diagnostics::Unknown::unrelated);
  if (effects.reads_found_rows && !has_count && !values_.is_replayed) {
    const bool knows_count = hits.found_rows || values_.found_rows;
    return knows_count || plan.bypass == analysis::Reason::not_understood ? Need::replay : Need::lost;
  }
  const OwnValues missing = values_missing_for(effects);
  if (!missing.row_count && !missing.conditions && !missing.last_gtid) return Need::nothing;

  // A cursor and long data belong to the statement that the server has.
  const Prepared* const prepared = state_.statements.executing;
  const bool may_substitute = prepared == nullptr || !prepared->needs_own_copy;
  if (std::optional<Substitution> made = may_substitute ? Substitution::make(statement, missing) : std::nullopt) {
    state_.substitution = std::make_unique<Substitution>(std::move(*made));
    return Need::substitution;
  }
  // A replay leaves no warning, and a ROW_COUNT() of 0 or -1.
  if (missing.row_count > 0 || missing.conditions || missing.last_gtid) return Need::lost;
  state_.diagnostics.row_count_is_zero = missing.row_count == 0;
  return values_.is_replayed ? Need::nothing : Need::replay;
}

std::uint64_t CarriedState::found_rows_to_replay() {
  if (state_.diagnostics.found_rows) values_.found_rows = state_.diagnostics.found_rows;
  return values_.found_rows.value_or(0);
}

void CarriedState::hit_served() {
  values_.is_replayed = false;
  // On the server the read would have cleared the warnings, which outlive only statements that use no table.
  values_.warnings = {};
  values_.row_count = state_.diagnostics.last == Diagnostics::Last::local_ok ? 0 : -1;
}

void CarriedState::command_finished(bool succeeded) {
  if (!succeeded) values_.row_count = -1;
  if (!succeeded || state_.channel.reply_warned) {
    values_.warnings = {};
    values_.warning_count = succeeded ? state_.channel.reply.ending().warnings : 0;
    lease_.linger();
  }
  if (state_.channel.purpose == Purpose::statement) statement_finished(succeeded);
}

void CarriedState::statement_finished(bool succeeded) {
  const analysis::Plan& plan = state_.running.statement.planned->plan;
  const bool had_result_set = state_.channel.reply.had_result_set();
  values_.internal_queries_before = state_.channel.internal_queries_sent();
  values_.is_replayed = false;
  values_.row_count = succeeded && state_.channel.reply.ended_in_ok()
                          ? static_cast<std::int64_t>(state_.channel.reply.ending().affected)
                          : -1;
  if (const std::optional<Diagnostics::Count> count = state_.count_left(succeeded)) {
    const auto* const rows = std::get_if<std::uint64_t>(&*count);
    values_.found_rows = rows != nullptr ? std::optional(*rows) : std::nullopt;
    // The client's next statement usually makes it needless to read it.
    if (rows == nullptr) lease_.linger();
  }
  if (!values_.warnings.empty() && !plan.effects.shows_warnings &&
      (!state_.is_mariadb() || plan.effects.uses_tables || values_.opens_table))
    values_.warnings = {};
  // Only the OK packet of a plain write shows a new id.
  const bool may_hide_id = !succeeded || !plan.user_code.empty() || (plan.effects.private_view && had_result_set);
  if (plan.effects.moves_sequence || (!plan.is_read && may_hide_id)) saw_insert_id();
  const pool::PooledConnection& connection = lease_.connection();
  const bool may_commit_write = values_.has_written && (analysis::writes_or_redefines(plan) || plan.effects.may_commit);
  const bool shows_gtid = connection.reports_gtids && succeeded && !had_result_set;
  if (state_.is_mariadb() && connection.has_binary_log && may_commit_write && !shows_gtid) saw_insert_id();
}

}  // namespace cistern::session::mysql
