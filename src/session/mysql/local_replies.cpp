#include "session/mysql/local_replies.hpp"

#include "protocol/mysql/answers.hpp"

namespace cistern::session::mysql {
namespace {

// For a result with one row of one BIGINT.
std::string with_number(std::string_view reply, const std::string& number, bool is_binary) {
  std::vector<wire::Packet> packets;
  for (auto packet = wire::peek(reply); packet; packet = wire::peek(reply)) {
    packets.push_back(*packet);
    reply.remove_prefix(packet->size);
  }
  std::string row(is_binary ? 2 : 0, '\0');
  is_binary ? protocol::put_little_endian(row, std::stoull(number), 8) : wire::put_string(row, number);
  std::string result;
  for (std::size_t index = 0; index < packets.size(); ++index)
    result +=
        index + 2 == packets.size() ? wire::frame(packets[index].sequence, row) : std::string(packets[index].bytes);
  return result;
}

}  // namespace

policy::LocalTerms LocalReplies::terms(std::string_view form) const {
  return {.form = std::string(form) + std::to_string(channel_.status.of_connection()),
          .may_answer = !server_.may_have_warnings(),
          .found_rows = state_.diagnostics.found_rows};
}

policy::Decision LocalReplies::decide_again(Statement& statement, policy::Request request, Action action) {
  policy::Policy& policy = state_.policy();
  const policy::LocalTerms own = terms(request.wire.form);
  if (action == Action::describe) {
    request.local = &own;
  } else {
    policy.snapshot_deferred(wire::encode_query(policy.snapshot_query(), channel_.capabilities));
    channel_.status.flags |= wire::status::in_transaction;
  }
  return policy.decide(statement, request);
}

void LocalReplies::answer(const Statement& statement, bool is_binary) {
  const policy::LocalAnswer& known = state_.policy().local_answer();
  const std::string_view reply = known.reply.entry->reply();
  const auto& numbers = known.change.returned;
  context_.to_client.append(numbers.empty() ? std::string(reply)
                                            : with_number(reply, numbers[0].value_or("0"), is_binary));
  const std::size_t offset = known.reply.entry->facts().status_offsets[1];
  channel_.status.flags = static_cast<std::uint16_t>(protocol::Reader(reply.substr(offset)).little_endian(2));

  Diagnostics& diagnostics = state_.diagnostics;
  const bool has_row = statement.planned->plan.is_read;
  diagnostics.last = has_row ? Diagnostics::Last::local_rows : Diagnostics::Last::local_ok;
  if (has_row) diagnostics.found_rows = 1;
  const bool has_warnings = !has_row && protocol::Reader(reply.substr(offset + 2)).little_endian(2) > 0;
  diagnostics.warned_setting = has_warnings ? statement.text : std::string_view();
  server_.hit_served();
  state_.policy().answered_locally(statement, {policy::just(wire::encode_query(statement.text, channel_.capabilities)),
                                               channel_.status.for_policy(), channel_.status.syntax()});
}

policy::Decision LocalReplies::prepare(Statement& statement) {
  policy::LocalTerms own = terms("Prepare");
  own.may_answer = own.may_answer && state_.statements.has_room(statement.text.size()) &&
                   state_.statements.size() < Statements::max_count;
  return state_.policy().prepare(statement, {.local = &own});
}

void LocalReplies::answer_prepare(std::unique_ptr<Prepared> prepared, const cache::Entry& description) {
  constexpr std::size_t id_offset = wire::header_size + 1;
  constexpr std::size_t parameters_offset = id_offset + 6;
  const std::string_view reply = description.reply();
  server_.will_prepare(*prepared);
  prepared->id = state_.statements.next_id();
  prepared->parameter_count =
      static_cast<std::uint16_t>(protocol::Reader(reply.substr(parameters_offset)).little_endian(2));
  std::string head(reply.substr(0, id_offset));
  protocol::put_little_endian(head, prepared->id, 4);
  context_.to_client.append(head);
  context_.to_client.append(reply.substr(head.size()));
  state_.statements.add(std::move(prepared));
}

}  // namespace cistern::session::mysql
