#include "session/mysql/channel.hpp"

#include <cassert>

#include "pool/mysql/internal_commands.hpp"
#include "protocol/mysql/answers.hpp"

namespace cistern::session::mysql {

void Channel::greet(std::string_view payload) {
  write(payload);
  has_greeted_ = true;
  // The client's answer has the next number.
  ++next_sequence;
}

Step Channel::answer_ok(const wire::Packet& packet) {
  write(wire::ok_payload(status.of_connection()));
  return drop(packet);
}

Step Channel::answer_error(const wire::Packet& packet, const Refusal& refusal) {
  // The answer follows the last packet of the command, which is the first unless it fills one.
  next_sequence = packet.sequence + (packet.continues() ? 2 : 1);
  context_.to_client.append(encode_refusal(refusal));
  return drop(packet);
}

std::string Channel::encode_error(std::uint16_t code, std::string_view sql_state, std::string_view text) const {
  return wire::encode_error(next_sequence, code, has_greeted_ ? sql_state : "", text);
}

std::string Channel::encode_refusal(const Refusal& refusal) const {
  // Drivers take this class for a broken connection.
  return encode_error(refusal.code, refusal.sql_state == "08006" ? "08S01" : refusal.sql_state, refusal.message);
}

Step Channel::forward(const wire::Packet& packet) {
  context_.send(packet.bytes);
  return pass(packet, true);
}

Step Channel::forward_with_id(const wire::Packet& packet, std::uint32_t id) {
  std::string head(packet.bytes.substr(0, wire::header_size + 1));
  protocol::put_little_endian(head, id, 4);
  if (packet.bytes.size() < head.size()) return forward(packet);
  context_.send(head);
  context_.send(packet.bytes.substr(head.size()));
  return pass(packet, true);
}

Step Channel::drop(const wire::Packet& packet) { return pass(packet, false); }

Step Channel::continue_input(const wire::Packet& packet) {
  if (input == Input::same_command) return context_.client_rest.is_forwarded ? forward(packet) : drop(packet);
  // An empty packet ends the file, unless it only ends a full one.
  const bool ends_file = packet.size == wire::header_size && !file_packet_was_full_;
  file_packet_was_full_ = packet.continues();
  const Step step = forward(packet);
  input = ends_file ? Input::new_command : Input::file;
  return step;
}

Step Channel::pass(const wire::Packet& packet, bool is_forwarded) {
  context_.client_rest = {packet.size - packet.bytes.size(), is_forwarded};
  input = packet.continues() ? Input::same_command : Input::new_command;
  next_sequence = packet.sequence + 1;
  return {packet.bytes.size()};
}

void Channel::expect(Shape shape, Purpose why) {
  assert(reply.done());
  reply = wire::Reply(shape, capabilities);
  purpose = why;
  reply_warned = false;
  if (context_.policy) context_.policy->seal();
}

Step Channel::run(pool::InternalQuery query) {
  internal_queries.push(std::move(query));
  send_next_internal_query();
  return stalled;
}

void Channel::send_next_internal_query() {
  const pool::InternalQuery* const query = reply.done() ? internal_queries.next_to_send() : nullptr;
  if (query == nullptr) return;
  expect(pool::mysql::reply_shape(*query), Purpose::internal);
  context_.send(pool::mysql::encode(*query, capabilities));
  // Preparing leaves ROW_COUNT() and FOUND_ROWS() as they are.
  if (query->kind != pool::InternalQuery::Kind::prepare) ++internal_queries_sent_;
}

void Channel::send_ahead(std::string_view command, bool is_deferred) {
  assert(reply.done());
  ahead.push_back({wire::Reply(Shape::results, capabilities), is_deferred});
  if (!is_deferred) ++context_.worker.recorder.added().own;
  context_.send(command);
}

void Channel::report_ready() const {
  if (context_.policy) context_.policy->ready(status.for_policy());
}

bool Channel::is_quiet() const {
  const bool has_more = context_.client_rest.size > 0 || input == Input::same_command;
  return is_answered() && ahead.empty() && input != Input::file && !(has_more && context_.client_rest.is_forwarded);
}

}  // namespace cistern::session::mysql
