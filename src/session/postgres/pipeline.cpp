#include "session/postgres/pipeline.hpp"

#include <cassert>

#include "pool/postgres/settings.hpp"

namespace cistern::session::postgres {

Step Pipeline::forward(const wire::Message& message) {
  context_.send(message.bytes);
  context_.client_rest = {message.size - message.bytes.size(), true};
  return {message.bytes.size()};
}

Step Pipeline::drop(const wire::Message& message) {
  context_.client_rest = {message.size - message.bytes.size(), false};
  return {message.bytes.size()};
}

// It has names of its own, so the client's unnamed statement and portal survive it.
void Pipeline::run(pool::InternalQuery query) {
  assert(query.kind == pool::InternalQuery::Kind::statement);
  internal_queries.push(std::move(query));
  const pool::InternalQuery* const next = internal_queries.next_to_send();
  if (next == nullptr) return;
  const bool own_batch = !batch.is_on_server;
  const Disposition disposition = own_batch ? Disposition::hidden : Disposition::errors_only;
  // An earlier one that failed may have left its statement and its portal behind.
  inject(wire::encode_close({true, own_name}), Kind::close, disposition);
  inject(wire::encode_close({false, own_name}), Kind::close, disposition);
  inject(wire::encode(wire::Parse{own_name, next->text}), Kind::parse, disposition);
  inject(wire::encode(wire::Bind{own_name, own_name, pool::postgres::binary_results}), Kind::bind, disposition);
  inject(wire::encode(wire::Execute{own_name}), Kind::execute, disposition).is_internal = true;
  inject(wire::encode_close({true, own_name}), Kind::close, disposition);
  inject(wire::encode_close({false, own_name}), Kind::close, disposition);
  if (own_batch) ping();
}

PendingReply& Pipeline::describe(std::string_view name, const PreparedPtr& prepared) {
  PendingReply& reply = inject(wire::encode_describe({false, name}), Kind::describe, Disposition::errors_only);
  reply.describes = prepared;
  return reply;
}

void Pipeline::await_description() {
  assert(!context_.withheld && pending.back().describes);
  pending.back().is_awaited = true;
  context_.send(wire::flush);
  context_.withheld.emplace();
}

void Pipeline::refuse_withheld() {
  context_.to_server.append(wire::encode(wire::Parse{own_name, own_name}));
  pending.push_front({.kind = Kind::parse, .disposition = Disposition::as_result_changed});
}

void Pipeline::send_withheld() { context_.send(std::exchange(context_.withheld, std::nullopt).value_or("")); }

void Pipeline::refuse_fills(analysis::Reason reason) {
  for (const PendingReply& reply : pending) {
    if (reply.statement.fill) reply.statement.fill->refuse(reason);
  }
}

void Pipeline::ping() {
  assert(!batch.is_on_server);
  inject(wire::sync, Kind::sync, Disposition::hidden);
  context_.policy->seal();
}

void Pipeline::end_batch() {
  assert(pending.back().ends_batch());
  context_.policy->seal();
  batch = {batch.number + 1};
}

Step Pipeline::drain() {
  if (!std::exchange(flushed_, true)) context_.send(wire::flush);
  draining_ = !pending.empty();
  return stalled;
}

void Pipeline::end_copy() {
  copying_in = false;
  // The same Query may hold another COPY.
  draining_ = !pending.empty() && pending.front().kind == Kind::query;
  flushed_ = draining_;
}

bool Pipeline::is_quiet() const {
  const bool is_half_sent = context_.client_rest.size > 0 && context_.client_rest.is_forwarded;
  return is_idle() && !copying_in && context_.server_rest.size == 0 && !is_half_sent;
}

}  // namespace cistern::session::postgres
