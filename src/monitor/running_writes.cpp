#include "monitor/running_writes.hpp"

#include <algorithm>

#include "analysis/plan.hpp"

namespace cistern::monitor {

using catalog::Activity;
using catalog::ServerSession;
using invalidation::Tag;

// The session's search path is not known, so a name stands for each table that has it.
WrittenTags tags_written_by(const ServerSession& session, Engine engine, const catalog::Schema* schema) {
  if (schema == nullptr || session.text.empty()) return std::nullopt;
  const bool is_mysql = engine == Engine::mysql;
  const sql::Syntax syntax{.engine = engine,
                           .backslash_escapes = is_mysql,
                           .double_quotes = is_mysql ? sql::DoubleQuotes::unknown : sql::DoubleQuotes::identifier};
  analysis::Plan plan = analysis::analyse(session.text, {.syntax = syntax, .schema = schema});
  // A commit may be of any earlier statement's writes.
  if (plan.change || plan.effects.may_commit || std::ranges::count(plan.table_writes, invalidation::all_rows) > 0)
    return std::nullopt;
  return std::move(plan.table_writes);
}

RunningWrites::RunningWrites(invalidation::Versions& versions, invalidation::Hold hold,
                             catalog::Clock::duration call_grace)
    : versions_(&versions), hold_(std::move(hold)), call_grace_(call_grace) {
  if (!std::ranges::binary_search(hold_.tags(), invalidation::all_rows))
    scope_.emplace(hold_.tags().begin(), hold_.tags().end());
}

void RunningWrites::update(const std::vector<ServerSession>& sessions, catalog::Clock::time_point now,
                           const Analyse& analyse, const Mark& mark) {
  if (statements_) {
    follow(sessions, mark);
  } else {
    first_list_ = now;
    statements_ = sessions;
    std::erase_if(*statements_, [](const ServerSession& each) { return each.activity == Activity::harmless; });
  }
  invalidation::Hold hold;
  stop_a_database_ = false;
  for (const ServerSession& statement : *statements_) {
    const WrittenTags written = analyse(statement);
    // Most calls write nothing, and a long report must not stop a whole database's caching.
    const bool is_spared = !written && !scope_ && statement.activity == Activity::calling;
    if (is_spared && now >= first_list_ + call_grace_) continue;
    hold.add(*versions_, in_doubt(statement, written));
    stop_a_database_ |= !written && !scope_ && !is_spared;
  }
  std::ranges::equal(hold.tags(), hold_.tags()) ? hold.cancel() : void(hold_ = std::move(hold));
}

std::vector<Tag> RunningWrites::in_doubt(const ServerSession& statement, const WrittenTags& written) const {
  if (scope_)
    return !written || std::ranges::find_first_of(*written, *scope_) != written->end() ? *scope_ : std::vector<Tag>();
  if (written) return *written;
  return {statement.database.empty() ? invalidation::all_rows : invalidation::database_tag(statement.database)};
}

// A session may commit more than its text has shown, by a stored program or by what its client had sent ahead.
void RunningWrites::follow(const std::vector<ServerSession>& sessions, const Mark& mark) {
  // The server ends a session soon after it has failed to send a transaction's reply.
  constexpr unsigned most_after_death = 2;
  std::vector<ServerSession> left;
  for (ServerSession& before : *statements_) {
    const auto now = std::ranges::find(sessions, before.id, &ServerSession::id);
    const bool has_paused = now == sessions.end() || now->activity == Activity::harmless;
    const bool has_committed = has_paused || now->transaction != before.transaction;
    const bool has_moved_on = !has_committed && !before.text.empty() && now->text != before.text;
    if (has_committed || has_moved_on) mark(in_doubt(before, std::nullopt));
    if (has_committed) {
      if (!has_paused && ++further_transactions_[before.id] <= most_after_death) left.push_back(*now);
      continue;
    }
    if (has_moved_on) before.text.clear();
    before.activity = std::max(before.activity, now->activity);
    left.push_back(std::move(before));
  }
  statements_ = std::move(left);
}

}  // namespace cistern::monitor
