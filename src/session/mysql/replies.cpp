#include "session/mysql/replies.hpp"

#include <cstdlib>
#include <utility>

#include "pool/mysql/gtid_reports.hpp"
#include "pool/mysql/internal_commands.hpp"
#include "protocol/hash.hpp"
#include "protocol/mysql/session_tracking.hpp"
#include "session/mysql/verdict.hpp"

namespace cistern::session::mysql {

using Keep = pool::InternalQuery::Keep;
using SessionKind = analysis::SessionStatement::Kind;

std::size_t ReplyHandler::step(std::string_view input) {
  if (context_.server_rest.size > 0) {
    const std::string_view piece = context_.server_rest.take(input);
    route(piece);
    return piece.size();
  }
  const std::optional<wire::Packet> packet = wire::peek(input);
  if (!packet) return 0;
  if (!channel_.ahead.empty()) return on_ahead(*packet);
  if (const std::size_t passed = pass_rows(input, packet->sequence)) return passed;
  wire::Reply& reply = channel_.reply;
  if (!packet->complete() && (reply.needs_whole(*packet) || channel_.internal_queries.keeps() == Keep::row)) return 0;
  if (reply.done()) return on_unasked(*packet);

  const bool gives_statement_id = channel_.purpose == Purpose::prepare && state_.statements.preparing->id == 0;
  const Part part = reply.next(*packet);
  const bool lacks_id = gives_statement_id && part != Part::error && reply.statement_id() == 0;
  if (part == Part::malformed || lacks_id) {
    context_.fail(Fault::server_lost, "the database sent a packet that Cistern cannot follow");
    return 0;
  }
  std::string rewritten;
  if (part == Part::ending) rewritten = on_ending(*packet);
  if (gives_statement_id && part != Part::error) rewritten = on_statement_id(*packet);
  if (part == Part::column && state_.substitution && channel_.purpose == Purpose::statement)
    rewritten = wire::frame(packet->sequence, state_.substitution->restore_name(packet->payload()));
  if (part == Part::file_request) channel_.input = Channel::Input::file;
  if (channel_.purpose == Purpose::statement) note_part(part, *packet);

  const bool is_internal = channel_.purpose == Purpose::internal;
  context_.server_rest = {packet->size - packet->bytes.size(), !is_internal};
  route(rewritten.empty() ? packet->bytes : rewritten);
  if (is_internal) {
    pool::mysql::collect(channel_.internal_queries, *packet, part, reply);
  } else {
    channel_.next_sequence = packet->sequence + 1;
    context_.note_relayed(part == Part::error);
  }
  if (reply.done()) finish(part != Part::error);
  return packet->bytes.size();
}

// Most of a result is rows that nothing here reads. Returns 0 for any other packets.
std::size_t ReplyHandler::pass_rows(std::string_view input, std::uint8_t sequence) {
  policy::InFlightStatement& statement = state_.running.statement;
  if (channel_.purpose != Purpose::statement || statement.recording) return 0;
  const protocol::RowRun run = channel_.reply.next_rows(input);
  if (run.rows == 0) return 0;
  context_.server_rest.is_forwarded = true;
  route(run.bytes);
  statement.traffic.bytes += run.bytes.size();
  statement.traffic.rows += run.rows;
  channel_.next_sequence = static_cast<std::uint8_t>(sequence + run.rows);
  context_.note_relayed(false);
  return run.bytes.size();
}

std::size_t ReplyHandler::on_ahead(const wire::Packet& packet) {
  if (!packet.complete()) return 0;
  Channel::Ahead& ahead = channel_.ahead.front();
  const Part part = ahead.reply.next(packet);
  if (part == Part::malformed) {
    context_.fail(Fault::server_lost, "the database sent a packet that Cistern cannot follow");
  } else if (part == Part::error && ahead.is_deferred) {
    const wire::Error error = wire::decode_error(packet.payload());
    context_.deferred_failed(error.sql_state, error.code, error.message);
  } else if (ahead.reply.done()) {
    if (ahead.is_deferred) --server_.deferred().unanswered;
    channel_.ahead.pop_front();
  }
  return packet.size;
}

// A server says why it is about to close.
std::size_t ReplyHandler::on_unasked(const wire::Packet& packet) {
  if (!packet.complete()) return 0;
  if (packet.marker() != wire::error_marker) {
    context_.fail(Fault::server_lost, "the database sent a packet that Cistern cannot follow");
    return 0;
  }
  if (server_.can_be_lost()) return packet.size;
  context_.to_client.append(packet.bytes);
  channel_.next_sequence = packet.sequence + 1;
  context_.note_relayed(true);
  return packet.size;
}

std::string ReplyHandler::on_ending(const wire::Packet& packet) {
  wire::Ending ending = channel_.reply.ending();
  std::string rewritten;
  if ((ending.status & wire::status::state_changed) != 0 && state_.is_mariadb()) {
    const auto gtid = wire::tracked_variable(packet.payload(), ending, pool::mysql::gtid_variable);
    if (gtid) server_.saw_gtid(*gtid);
    if (gtid && channel_.purpose == Purpose::statement)
      state_.policy().writes().commit_identified(policy::CommitKey::gtid, protocol::hash(*gtid));
    if ((channel_.capabilities & wire::capability::session_track) == 0) {
      rewritten = wire::frame(packet.sequence, wire::without_tracking(packet.payload(), ending));
      ending.status &= ~unsigned{wire::status::state_changed};
    }
  }
  // The client may be further on than the server.
  if (!server_.deferred().empty()) ending.status = channel_.status.flags;
  const bool syntax_changed = ((channel_.status.flags ^ ending.status) & wire::status::no_backslash_escapes) != 0;
  channel_.status = {ending.status, true};
  if (ending.warnings > 0) channel_.reply_warned = true;
  if (syntax_changed && context_.policy) state_.policy().syntax_reported(channel_.status.syntax());
  if (ending.insert_id != 0) server_.saw_insert_id();
  if (policy::ReplyCopy* const copy = state_.running.statement.copy()) follow_copy(*copy, ending);
  return rewritten;
}

std::string ReplyHandler::on_statement_id(const wire::Packet& packet) {
  Prepared& prepared = *state_.statements.preparing;
  prepared.id = server_.prepared(prepared, channel_.reply.statement_id());
  constexpr std::size_t warnings_offset = 10;
  if (state_.running.statement.recording &&
      packet.payload().substr(warnings_offset).find_first_not_of('\0') != std::string_view::npos)
    state_.running.statement.recording->refuse(analysis::Reason::result_has_warnings);
  std::string id;
  protocol::put_little_endian(id, prepared.id, 4);
  return std::string(packet.bytes).replace(wire::header_size + 1, id.size(), id);
}

void ReplyHandler::follow_copy(policy::ReplyCopy& copy, const wire::Ending& ending) const {
  const policy::InFlightStatement& statement = state_.running.statement;
  const SessionKind kind = statement.planned ? statement.planned->plan.session.kind : SessionKind::other;
  std::uint16_t unusual = wire::status::more_results;
  if (kind != SessionKind::setting) unusual |= wire::status::state_changed;
  // Under completion_type = CHAIN it begins another transaction.
  if (kind == SessionKind::end) unusual |= wire::status::in_transaction;
  // A local answer counts as one row, which sql_select_limit may have cut.
  if (statement.recording && channel_.reply.done() && channel_.reply.had_result_set() && statement.traffic.rows != 1 &&
      channel_.purpose == Purpose::statement)
    copy.refuse(analysis::Reason::result_empty);
  const bool has_warnings = channel_.reply_warned && !state_.running.may_keep_warnings;
  if (has_warnings || (ending.status & unusual) != 0 || (statement.fill && !channel_.reply.had_result_set()))
    copy.refuse(analysis::Reason::result_has_warnings);
  copy.facts().status_offsets[channel_.reply.done() ? 1 : 0] =
      static_cast<std::uint32_t>(copy.size() + wire::header_size + ending.status_offset);
}

void ReplyHandler::note_part(Part part, const wire::Packet& packet) {
  SessionState::Running& running = state_.running;
  policy::InFlightStatement& statement = running.statement;
  statement.traffic.bytes += packet.size;
  if (part == Part::row) ++statement.traffic.rows;
  // Cistern will put another count in its place, in ASCII, which is not so in UTF-16.
  if (part == Part::row && statement.recording && statement.planned->plan.session.kind == SessionKind::found_rows &&
      packet.payload().find('\0') != std::string_view::npos && packet.marker() != 0)
    statement.recording->refuse(analysis::Reason::unknown_state);
  if (part == Part::ending) {
    ++statement.results;
    statement.affected += channel_.reply.ending().affected;
    if (statement.planned->plan.effects.found_rows == analysis::FoundRows::matched)
      running.matched_rows = wire::matched_rows(packet.payload(), channel_.reply.ending());
    running.has_results |= (channel_.reply.ending().status & wire::status::more_results) != 0;
  }
  if (part != Part::error) return;
  const bool is_readable = packet.complete() && !running.has_results;
  running.verdict = is_readable ? judge_error(packet.payload(), statement.planned->plan) : policy::Verdict::failed;
}

void ReplyHandler::route(std::string_view bytes) {
  if (context_.server_rest.is_forwarded) {
    context_.to_client.append(bytes);
    if (policy::ReplyCopy* const copy = state_.running.statement.copy()) copy->append(bytes);
  } else if (channel_.internal_queries.keeps() == Keep::reply) {
    channel_.internal_queries.result().reply.append(bytes);
  }
}

void ReplyHandler::finish(bool succeeded) {
  const Purpose purpose = channel_.purpose;
  if (!succeeded) channel_.status.certain = false;
  if (!succeeded || (channel_.reply_warned && purpose != Purpose::internal))
    state_.diagnostics.server_has_warnings = true;
  // Only the reply to SHOW WARNINGS is kept whole, and that leaves the count alone.
  if (purpose == Purpose::internal && channel_.reply.had_result_set() &&
      channel_.internal_queries.keeps() != Keep::reply)
    state_.diagnostics.server_found_rows = Diagnostics::Unknown::unrelated;
  purpose == Purpose::internal ? channel_.internal_queries.finish(succeeded) : server_.command_finished(succeeded);
  if (purpose == Purpose::statement) finish_statement(succeeded);
  if (purpose == Purpose::prepare) finish_prepare(succeeded);
  channel_.report_ready();
  channel_.send_next_internal_query();
}

void ReplyHandler::finish_statement(bool succeeded) {
  policy::InFlightStatement& statement = state_.running.statement;
  Diagnostics& diagnostics = state_.diagnostics;
  // A read of a table clears the warnings.
  if (succeeded && !channel_.reply_warned && statement.planned->plan.bypass == analysis::Reason::none)
    diagnostics.server_has_warnings = false;
  const analysis::Plan& plan = statement.planned->plan;
  diagnostics.row_count_is_zero = succeeded && !channel_.reply.had_result_set() && statement.affected == 0;
  if (const std::optional<Diagnostics::Count> count = state_.count_left(succeeded)) {
    diagnostics.found_rows.reset();
    diagnostics.server_found_rows = *count;
  }
  std::unique_ptr<policy::Fill> uncounted;
  if (statement.fill && statement.fill->running() && succeeded && diagnostics.count_is_unread()) {
    plan.effects.calculates_found_rows ? void(uncounted = std::move(statement.fill))
                                       : statement.fill->refuse(analysis::Reason::result_empty);
  }
  if (!state_.is_mariadb()) state_.policy().writes().commit_identified(policy::CommitKey::connection, server_.id());
  state_.policy().answered(statement, state_.running.verdict);
  if (uncounted) {
    uncounted->facts().rows = statement.traffic.rows;
    uncounted->facts().microseconds = std::min<std::uint64_t>(statement.traffic.microseconds, UINT32_MAX);
  }
  state_.running = {};
  if (uncounted) ask_for_found_rows(std::move(uncounted));
}

// The client is about to ask, and is then given this answer.
void ReplyHandler::ask_for_found_rows(std::unique_ptr<policy::Fill> fill) {
  const auto finish = [this, fill = std::shared_ptr(std::move(fill))](const pool::InternalResult& result) {
    if (result.row.empty()) return void(fill->finish(false));
    const std::uint64_t rows = std::strtoull(result.row[0].c_str(), nullptr, 10);
    fill->facts().found_rows = static_cast<std::uint32_t>(rows);
    fill->finish(rows <= UINT32_MAX);
    state_.diagnostics = {.found_rows = rows, .server_found_rows = 1U, .last = Diagnostics::Last::local_rows};
  };
  channel_.internal_queries.push(pool::InternalQuery::asking(std::string(found_rows_query), finish));
}

void ReplyHandler::finish_prepare(bool succeeded) {
  std::unique_ptr<Prepared> prepared = std::move(state_.statements.preparing);
  const std::shared_ptr<policy::Recording> recording = std::exchange(state_.running, {}).statement.recording;
  if (!succeeded) return void(state_.diagnostics.last = Diagnostics::Last::server);
  if (recording) state_.policy().prepared(*recording);
  // Past the limit, only its id is kept, and running it counts as able to do anything.
  if (!state_.statements.has_room(prepared->text.size())) {
    prepared = std::make_unique<Prepared>(Prepared{.id = prepared->id, .server_id = prepared->server_id});
    prepared->statement.unread = analysis::Reason::statement_too_large;
  }
  prepared->parameter_count = channel_.reply.parameter_count();
  state_.statements.add(std::move(prepared));
}

}  // namespace cistern::session::mysql
