#include "session/mysql/replies.hpp"

#include <utility>

#include "pool/mysql/gtid_reports.hpp"
#include "pool/mysql/internal_commands.hpp"
#include "protocol/hash.hpp"
#include "protocol/mysql/session_tracking.hpp"

namespace cistern::session::mysql {

using Keep = pool::InternalQuery::Keep;

std::size_t ReplyHandler::step(std::string_view input) {
  if (context_.server_rest.size > 0) {
    const std::string_view piece = context_.server_rest.take(input);
    route(piece);
    return piece.size();
  }
  const std::optional<wire::Packet> packet = wire::peek(input);
  if (!packet) return 0;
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
  if (part == Part::file_request) channel_.input = Channel::Input::file;
  if (channel_.purpose == Purpose::statement) count(part, packet->size);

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
    if (gtid && channel_.purpose == Purpose::statement)
      state_.policy().writes().commit_identified(policy::CommitKey::gtid, protocol::hash(*gtid));
    if ((channel_.capabilities & wire::capability::session_track) == 0) {
      rewritten = wire::frame(packet.sequence, wire::without_tracking(packet.payload(), ending));
      ending.status &= ~unsigned{wire::status::state_changed};
    }
  }
  const bool syntax_changed = ((channel_.status.flags ^ ending.status) & wire::status::no_backslash_escapes) != 0;
  channel_.status = {ending.status, true};
  if (ending.warnings > 0) channel_.reply_warned = true;
  if (syntax_changed && context_.policy) state_.policy().syntax_reported(channel_.status.syntax());
  if (ending.insert_id != 0) server_.saw_insert_id();
  if (state_.running.statement.fill) follow_fill(ending);
  return rewritten;
}

std::string ReplyHandler::on_statement_id(const wire::Packet& packet) {
  Prepared& prepared = *state_.statements.preparing;
  prepared.id = server_.prepared(prepared, channel_.reply.statement_id());
  std::string id;
  protocol::put_little_endian(id, prepared.id, 4);
  return std::string(packet.bytes).replace(wire::header_size + 1, id.size(), id);
}

void ReplyHandler::follow_fill(const wire::Ending& ending) const {
  policy::Fill& fill = *state_.running.statement.fill;
  constexpr std::uint16_t unusual = wire::status::state_changed | wire::status::more_results;
  if (channel_.reply_warned || (ending.status & unusual) != 0 || !channel_.reply.had_result_set())
    fill.refuse(sql::Reason::result_has_warnings);
  fill.facts().status_offsets[channel_.reply.done() ? 1 : 0] =
      static_cast<std::uint32_t>(fill.size() + wire::header_size + ending.status_offset);
}

void ReplyHandler::count(Part part, std::size_t size) {
  policy::InFlightStatement& statement = state_.running.statement;
  statement.traffic.bytes += size;
  if (part == Part::row) ++statement.traffic.rows;
  if (part == Part::ending) statement.affected += channel_.reply.ending().affected;
}

void ReplyHandler::route(std::string_view bytes) {
  if (context_.server_rest.is_forwarded) {
    context_.to_client.append(bytes);
    if (state_.running.statement.fill) state_.running.statement.fill->append(bytes);
  } else if (channel_.internal_queries.keeps() == Keep::reply) {
    channel_.internal_queries.result().reply.append(bytes);
  }
}

void ReplyHandler::finish(bool succeeded) {
  const Purpose purpose = channel_.purpose;
  if (!succeeded) channel_.status.certain = false;
  if (!succeeded || (channel_.reply_warned && purpose != Purpose::internal))
    state_.diagnostics.server_has_warnings = true;
  purpose == Purpose::internal ? channel_.internal_queries.finish(succeeded) : server_.command_finished(succeeded);
  if (purpose == Purpose::statement) finish_statement(succeeded);
  if (purpose == Purpose::prepare) finish_prepare(succeeded);
  if (purpose == Purpose::change_database) state_.policy().state_changed();
  channel_.report_ready();
  channel_.send_next_internal_query();
}

void ReplyHandler::finish_statement(bool succeeded) {
  auto& [statement, skipped_rows] = state_.running;
  Diagnostics& diagnostics = state_.diagnostics;
  // A read of a table clears the warnings.
  if (succeeded && !channel_.reply_warned && statement.planned->plan.bypass == sql::Reason::none)
    diagnostics.server_has_warnings = false;
  if (state_.has_set_found_rows(succeeded)) diagnostics.hit_found_rows.reset();
  // An empty page does not show how many rows FOUND_ROWS() counts before it.
  if (statement.fill && succeeded && skipped_rows > 0 && statement.traffic.rows == 0)
    statement.fill->refuse(sql::Reason::result_empty);
  if (!state_.is_mariadb()) state_.policy().writes().commit_identified(policy::CommitKey::connection, server_.id());
  state_.policy().answered(statement, succeeded);
  state_.running = {};
}

void ReplyHandler::finish_prepare(bool succeeded) {
  std::unique_ptr<Prepared> prepared = std::move(state_.statements.preparing);
  if (!succeeded) return;
  // Past the limit, only its id is kept, and running it counts as able to do anything.
  if (!state_.statements.has_room(prepared->text.size())) {
    prepared = std::make_unique<Prepared>(Prepared{.id = prepared->id});
    prepared->statement.unread = sql::Reason::statement_too_large;
  }
  prepared->parameter_count = channel_.reply.parameter_count();
  state_.statements.add(std::move(prepared));
}

}  // namespace cistern::session::mysql
