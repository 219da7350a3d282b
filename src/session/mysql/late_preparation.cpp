#include "session/mysql/late_preparation.hpp"

#include "pool/mysql/settings.hpp"

namespace cistern::session::mysql {
namespace {

using pool::InternalQuery;

void note_error(Prepared& prepared, const pool::InternalResult& result) {
  if (prepared.late_error.empty()) prepared.late_error = result.error;
}

}  // namespace

// No command of the client's is read until these are answered, so `prepared` outlives them.
void LatePreparation::advance(Prepared& prepared, const std::string& text, std::function<void(std::uint32_t id)> done) {
  const policy::State& now = state_.policy().state();
  // FOUND_ROWS() means the same in every state, and a probe would replace its value.
  const bool asks_for_count =
      prepared.statement.planned->plan.session.kind == analysis::SessionStatement::Kind::found_rows;
  const policy::State& then = asks_for_count ? now : *prepared.statement.origin->state;
  // The present settings are needed, to go back to them.
  has_probed_ = !now.known && then.known && !has_probed_;
  if (has_probed_) return void(state_.send_probe());
  switch_meaning(now, then, prepared);
  const auto finish = [&prepared, done = std::move(done)](const pool::InternalResult& result) {
    result.succeeded ? done(result.statement_id) : note_error(prepared, result);
  };
  const auto has_no_error = [&prepared] { return prepared.late_error.empty(); };
  channel_.run({.kind = InternalQuery::Kind::prepare, .text = text, .done = finish, .only_if = has_no_error});
  switch_meaning(then, now, prepared);
}

void LatePreparation::switch_meaning(const policy::State& from, const policy::State& to, Prepared& prepared) {
  if (!from.known || !to.known || from.meaning == to.meaning) return;
  const auto done = [&prepared](const pool::InternalResult& result) { note_error(prepared, result); };
  if (from.database != to.database && !from.database.empty() && !to.database.empty())
    channel_.run({.kind = InternalQuery::Kind::use_database, .text = to.database, .done = done});
  std::string query;
  for (const auto& [name, value] : to.prepare_variables)
    query.append(query.empty() ? "SET " : ", ").append(name).append(" = ").append(pool::mysql::to_value(value));
  channel_.run({.text = query, .done = done});
}

}  // namespace cistern::session::mysql
