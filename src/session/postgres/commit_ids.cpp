#include "session/postgres/commit_ids.hpp"

#include <algorithm>

namespace cistern::session::postgres {

void CommitIds::before_execute(const analysis::Plan& plan) {
  if (pipeline_.batch.is_on_server && is_commit_to_ask_about(plan)) ask();
}

void CommitIds::before_sync() {
  const Pipeline::Batch& batch = pipeline_.batch;
  if (batch.is_on_server && !batch.has_failed && !state_.policy().transaction().may_be_open() && is_wanted()) ask();
}

bool CommitIds::send_query(std::string_view text, policy::InFlightStatement& statement) {
  if (pipeline_.batch.is_on_server) return false;
  const analysis::Plan& plan = statement.planned->plan;
  const bool is_commit = is_commit_to_ask_about(plan);
  const bool commits_itself = plan.is_plain_write && !plan.effects.may_commit && pipeline_.status == 'I';
  if (!is_commit && !(commits_itself && is_wanted())) return false;

  constexpr std::string_view no_arguments{"\0\0\0\0\0\0", 6};
  // As after a Query, the client has no unnamed statement.
  state_.statements.replace_unnamed_locally(nullptr);
  state_.statements.forget_server();
  pipeline_.inject(wire::encode(wire::Parse{{}, text}), Kind::parse, Disposition::as_query);
  pipeline_.inject(wire::encode(wire::Bind{{}, {}, no_arguments}), Kind::bind, Disposition::as_query);
  if (is_commit) ask();
  pipeline_.inject(wire::encode_describe({true, {}}), Kind::describe, Disposition::as_query);
  pipeline_.inject(wire::encode(wire::Execute{}), Kind::execute, Disposition::as_query).statement =
      std::move(statement);
  if (!is_commit) ask();
  pipeline_.inject(wire::sync, Kind::sync, Disposition::relay);
  pipeline_.end_batch();
  return true;
}

// In a transaction that has failed, or may have in an earlier batch, the question would fail, and the COMMIT behind it
// would not end the transaction.
bool CommitIds::is_commit_to_ask_about(const analysis::Plan& plan) const {
  if (!plan.effects.plain_end || !plan.effects.may_commit || pipeline_.status == 'E') return false;
  return is_wanted() && std::ranges::none_of(pipeline_.pending, &PendingReply::ends_batch);
}

void CommitIds::ask() {
  const auto identify = [&state = state_](const pool::InternalResult& result) {
    // NULL if the transaction has written nothing. The feed shows only the low half.
    if (result.row.empty() || result.row[0].empty()) return;
    state.policy().writes().commit_identified(policy::CommitKey::transaction,
                                              protocol::Reader(result.row[0]).big_endian(8) & UINT32_MAX);
  };
  pipeline_.run(pool::InternalQuery::asking("SELECT pg_catalog.txid_current_if_assigned()", identify));
}

}  // namespace cistern::session::postgres
