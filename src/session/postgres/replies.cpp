#include "session/postgres/replies.hpp"

#include <algorithm>
#include <utility>

#include "session/postgres/verdict.hpp"

namespace cistern::session::postgres {
namespace {

constexpr std::size_t longest_judged_error = 65536;

// Whether this message is the last of a reply, other than to a Query or a Sync.
bool ends_reply(char type) { return std::string_view("CsI123Tn").find(type) != std::string_view::npos; }

}  // namespace

std::size_t ReplyHandler::step(std::string_view input) {
  Remainder& rest = context_.server_rest;
  if (rest.size > 0) {
    const std::string_view piece = rest.take(input);
    route(piece);
    return piece.size();
  }
  const std::optional<wire::Message> message = wire::peek(input);
  if (!message) return 0;
  if (const std::size_t passed = message->type == 'D' ? pass_rows(input) : 0) return passed;
  const bool whole = must_read_whole(message->type);
  if (message->size < wire::header_size || message->size > (whole ? max_read_reply : wire::max_message_size)) {
    context_.fail(Fault::server_lost, "the database does not speak PostgreSQL's protocol");
    return 0;
  }
  if ((whole || (message->type == 'E' && message->size <= longest_judged_error)) && !message->complete()) return 0;

  rest.is_forwarded = true;
  copy_ = nullptr;
  on_message(*message);
  context_.note_relayed(message->type == 'E' && rest.is_forwarded);
  rest.size = message->size - message->bytes.size();
  pipeline_.replied();
  return message->bytes.size();
}

// Most of a result is rows that nothing here reads. Returns 0 for any others.
std::size_t ReplyHandler::pass_rows(std::string_view input) {
  if (pipeline_.pending.empty()) return 0;
  PendingReply& pending = pipeline_.pending.front();
  if (pending.disposition != Disposition::relay || must_read_whole('D')) return 0;
  const protocol::RowRun run = wire::leading_rows(input);
  if (run.rows == 0) return 0;
  context_.server_rest.is_forwarded = true;
  copy_ = pending.copy;
  route(run.bytes);
  pending.statement.traffic.bytes += run.bytes.size();
  pending.statement.traffic.rows += run.rows;
  context_.note_relayed(false);
  return run.bytes.size();
}

// All other messages stream.
bool ReplyHandler::must_read_whole(char type) const {
  // These are read, or end a statement and with it the fill that they belong to.
  if (std::string_view("ZSKCsI").find(type) != std::string_view::npos) return true;
  if (pipeline_.pending.empty()) return false;
  const PendingReply& oldest = pipeline_.pending.front();
  return oldest.describes || oldest.statement.recording || ((type == 'D' || type == 'N') && oldest.is_internal);
}

void ReplyHandler::route(std::string_view bytes) {
  if (context_.server_rest.is_forwarded) context_.to_client.append(bytes);
  if (copy_ != nullptr) copy_->append(bytes);
}

void ReplyHandler::on_message(const wire::Message& message) {
  bool& is_forwarded = context_.server_rest.is_forwarded;
  if (message.type != 'A' && !pipeline_.pending.empty() && pipeline_.pending.front().is_deferred())
    return on_deferred_reply(message);
  if (message.type == 'S' || message.type == 'A') {
    // Between a statement's end and ReadyForQuery, these come only after the commit.
    context_.to_client.append(std::exchange(held_completion_, {}));
    return message.type == 'S' ? on_report(server_.own_report(message)) : route(message.bytes);
  }
  if (pipeline_.pending.empty()) {
    // The server says why it is about to close.
    if (message.type == 'E' && server_.can_be_lost()) is_forwarded = false;
    return route(message.bytes);
  }
  const Disposition disposition = pipeline_.pending.front().disposition;
  is_forwarded = disposition == Disposition::relay || disposition == Disposition::as_query;
  switch (message.type) {
    case 'N':
      if (pipeline_.pending.front().is_internal)
        pipeline_.internal_queries.result().notice = wire::error_field(message.body(), 'M');
      had_notice_ = had_notice_ || is_forwarded;
      return route(message.bytes);
    case 'E': return on_error(message);
    case 'Z': return on_ready(message);
    default: return on_result(message);
  }
}

void ReplyHandler::on_report(std::string_view report) {
  if (report.empty()) return;
  state_.policy().parameter_reported(report);
  if (state_.note_parameter(report.substr(wire::header_size))) state_.policy().syntax_reported(state_.syntax);
  route(report);
}

void ReplyHandler::on_deferred_reply(const wire::Message& message) {
  context_.server_rest.is_forwarded = false;
  if (message.type == 'E' && pipeline_.pending.front().disposition == Disposition::deferred)
    context_.deferred_failed(wire::error_field(message.body(), 'C'), 0, wire::error_field(message.body(), 'M'));
  if (message.type != 'Z') return;
  pipeline_.pending.pop_front();
  --server_.deferred().unanswered;
}

void ReplyHandler::on_result(const wire::Message& message) {
  PendingReply& pending = pipeline_.pending.front();
  if (pending.disposition == Disposition::as_query && message.type != 'T' && message.type != 'D') {
    context_.server_rest.is_forwarded = false;
    if (message.type == 'C') held_completion_ = message.bytes;
  }
  copy_ = pending.copy;
  pending.statement.traffic.bytes += message.size;
  route(message.bytes);
  if (pending.describes) pending.describes->columns->described(message);
  switch (message.type) {
    case 'D':
      ++pending.statement.traffic.rows;
      if (pending.is_internal)
        pipeline_.internal_queries.result().row = wire::decode_row(message.body()).value_or(std::vector<std::string>());
      return;
    case 'G':
    case 'W': pipeline_.copying_in = true; return;
    case 's':
      if (pending.copy != nullptr) pending.copy->facts().leaves_rows = true;
      break;
    case 'C': on_completion(pending, message.body()); break;
    default: break;
  }
  if (ends_reply(message.type) && !pending.ends_batch()) finish_oldest(true);
}

void ReplyHandler::on_completion(PendingReply& pending, std::string_view tag) {
  ++pending.statement.results;
  pending.statement.affected += wire::affected_rows(tag);
  if (!pending.statement.planned || !(tag.starts_with("DEALLOCATE") || tag.starts_with("DISCARD"))) return;
  for (const std::string& name : pending.statement.planned->plan.effects.deallocates) {
    state_.statements.deallocate(name);
    if (name.empty()) server_.deallocated_all();
  }
}

void ReplyHandler::on_error(const wire::Message& message) {
  PendingReply& failed = pipeline_.pending.front();
  if (failed.disposition == Disposition::errors_only) context_.server_rest.is_forwarded = true;
  if (failed.disposition == Disposition::hidden && pipeline_.internal_queries.has_unanswered())
    pipeline_.internal_queries.result().error = message.body();
  if (failed.disposition == Disposition::as_cancelled)
    context_.to_client.append(wire::encode_error("ERROR", "57014", "canceling statement due to user request"));
  if (failed.disposition == Disposition::as_result_changed) {
    context_.to_client.append(
        wire::encode_error("ERROR", "0A000", "cached plan must not change result type", "RevalidateCachedQuery"));
  }
  route(message.bytes);
  held_completion_.clear();
  pipeline_.copying_in = false;
  failed.failed = true;
  failed.verdict =
      message.complete() && failed.statement.results == 0 ? judge_error(message.body()) : policy::Verdict::failed;
  if (failed.ends_batch()) return;

  auto& pending = pipeline_.pending;
  while (!pending.empty() && pending.front().kind != Kind::sync) finish_oldest(false);
  if (!pending.empty()) return;
  // The batch is still open, so the statement that waits at the head of the input belongs to it.
  pipeline_.batch.has_failed = true;
  state_.policy().withdraw();
}

void ReplyHandler::on_ready(const wire::Message& message) {
  if (!pipeline_.pending.front().ends_batch()) {
    context_.fail(Fault::server_lost, "the database sent a message out of order");
    return;
  }
  const bool is_hidden = pipeline_.pending.front().disposition == Disposition::hidden;
  // The client may be further on than the server.
  if (server_.deferred().empty()) state_.set_status(static_cast<char>(protocol::Reader(message.body()).byte()));
  pipeline_.copying_in = false;
  finish_oldest(!pipeline_.pending.front().failed);
  had_notice_ = false;
  state_.policy().ready(pipeline_.server_status());
  if (is_hidden) {
    context_.server_rest.is_forwarded = false;
    return;
  }
  if (pipeline_.status == 'I' && pipeline_.is_idle()) state_.portals.close_all();
  context_.to_client.append(std::exchange(held_completion_, {}));
  context_.to_client.append(message.bytes);
}

void ReplyHandler::finish_oldest(bool succeeded) {
  PendingReply& pending = pipeline_.pending.front();
  if (pending.defines) {
    // A Query drops the unnamed statement even if it fails.
    if (succeeded || pending.kind == Kind::query) {
      state_.statements.accept();
    } else if (pending.failed) {
      state_.statements.refuse();
    } else {
      state_.statements.skip();
    }
  }
  if (pending.is_internal) pipeline_.internal_queries.finish(succeeded);
  if (pending.places != 0) server_.placed(pending.places, succeeded ? pending.describes->columns.get() : nullptr);
  // A fill behind it has its key already.
  if (pending.fixes && succeeded && !state_.policy().planner().confirm_origin(pending.fixes->statement))
    pipeline_.refuse_fills(analysis::Reason::schema_changing);
  if (pending.kind == Kind::describe && pending.statement.recording) {
    if (succeeded && !had_notice_) state_.policy().prepared(*pending.statement.recording);
    copy_ = nullptr;
  }
  if (pending.statement.planned) {
    // A notice may have come with the Parse or the Bind.
    if (std::exchange(had_notice_, false) && pending.copy != nullptr)
      pending.copy->refuse(analysis::Reason::result_has_warnings);
    state_.policy().answered(pending.statement, succeeded ? policy::Verdict::succeeded : pending.verdict);
    copy_ = nullptr;
  }
  const bool was_awaited = pending.is_awaited;
  const bool has_other_columns = was_awaited && succeeded && !pending.describes->columns->match();
  pipeline_.pending.pop_front();
  if (has_other_columns) pipeline_.refuse_withheld();
  if (was_awaited) pipeline_.send_withheld();
}

}  // namespace cistern::session::postgres
