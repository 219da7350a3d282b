#include "session/mysql/pooled_statements.hpp"

#include "protocol/crypto.hpp"
#include "protocol/hash.hpp"

namespace cistern::session::mysql {

void PooledStatements::will_prepare(Prepared& prepared) {
  prepared.shared_key = state_.policy().planner().sharing_key(prepared.statement);
  prepared.own_key = protocol::Reader(protocol::random_bytes(8)).big_endian(8);
}

std::uint32_t PooledStatements::prepared(const Prepared& prepared, std::uint32_t server_id) {
  place(prepared.shared_key != 0 ? prepared.shared_key : prepared.own_key, server_id);
  return state_.statements.next_id();
}

bool PooledStatements::ensure_prepared(Prepared& prepared) {
  if (find(prepared) != nullptr) return true;
  late_.advance(prepared, state_.substitution ? state_.substitution->text : prepared.text,
                [this, key = key_of(prepared)](std::uint32_t id) { place(key, id); });
  return false;
}

Step PooledStatements::send(const wire::Packet& packet, Prepared& prepared) {
  if (prepared.has_cursor || prepared.has_long_data) holding_.insert(prepared.id);
  const pool::PooledConnection::Prepared* const found = find(prepared);
  return channel_.forward_with_id(packet, found != nullptr ? found->id : 0);
}

Step PooledStatements::command(const wire::Packet& packet, Prepared* prepared) {
  const auto command = static_cast<wire::Command>(packet.marker());
  if (command == wire::Command::close) return close(packet, prepared);
  if (command == wire::Command::send_long_data) return send_long_data(packet, prepared);
  if (prepared == nullptr) return channel_.answer_error(packet, {"HY000", 1243, "Unknown prepared statement handler"});
  const bool fetches = command == wire::Command::fetch;
  if (holding_.contains(prepared->id)) {
    channel_.expect(fetches ? Shape::rows : Shape::results, Purpose::plain);
    return send(packet, *prepared);
  }
  return fetches ? channel_.answer_error(packet, {"HY000", 1421, "The statement has no open cursor"})
                 : channel_.answer_ok(packet);
}

void PooledStatements::command_finished(bool succeeded) {
  Prepared* const prepared = state_.statements.executing;
  const Status& status = channel_.status;
  const bool has_cursor =
      succeeded && status.has(wire::status::cursor_exists) && !status.has(wire::status::last_row_sent);
  if (prepared == nullptr || has_cursor) return;
  holding_.erase(prepared->id);
  prepared->has_cursor = false;
}

// A cursor and long data belong to the server's statement, and so does a reading of it under other settings.
std::uint64_t PooledStatements::key_of(const Prepared& prepared) const {
  if (state_.substitution) return protocol::hash(state_.substitution->text, prepared.own_key);
  const bool is_private =
      prepared.needs_own_copy || holding_.contains(prepared.id) || prepared.statement.origin->outdated;
  return prepared.shared_key == 0 || is_private ? prepared.own_key : prepared.shared_key;
}

pool::PooledConnection::Prepared* PooledStatements::find(const Prepared& prepared) {
  const std::uint64_t key = key_of(prepared);
  return lease_.connection().find(key, state_.substitution ? key : prepared.shared_key);
}

void PooledStatements::place(std::uint64_t key, std::uint32_t server_id) {
  pool::PooledConnection& connection = lease_.connection();
  // Finding them marks them as recently used, so that none is closed to make room.
  for (const std::uint32_t id : holding_) connection.find(state_.statements.find(id)->own_key, 0);
  if (const auto old = connection.evict_for(key)) {
    std::string argument;
    protocol::put_little_endian(argument, *old, 4);
    state_.context.send(wire::encode(wire::Command::close, argument));
  }
  connection.statements[key] = {server_id, ++connection.clock};
}

// The server's statement stays for other clients, unless it is this one's alone.
Step PooledStatements::close(const wire::Packet& packet, Prepared* prepared) {
  if (prepared != nullptr && holding_.contains(prepared->id)) {
    send(packet, *prepared);
    lease_.connection().statements.erase(prepared->own_key);
    holding_.erase(prepared->id);
  }
  return channel_.drop(packet);
}

// It has no reply, so an error waits for the execution.
Step PooledStatements::send_long_data(const wire::Packet& packet, Prepared* prepared) {
  using Connection = policy::ServerConnection;
  if (prepared == nullptr || !prepared->late_error.empty()) return channel_.drop(packet);
  const Connection::Availability availability = lease_.acquire(nullptr, Connection::Host::primary);
  if (availability == Connection::Availability::refused) return state_.context.end_with(lease_.take_refusal());
  if (availability == Connection::Availability::waiting) return stalled;
  prepared->needs_own_copy = prepared->has_long_data = true;
  return ensure_prepared(*prepared) ? send(packet, *prepared) : stalled;
}

}  // namespace cistern::session::mysql
