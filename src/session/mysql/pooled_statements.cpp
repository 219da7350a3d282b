#include "session/mysql/pooled_statements.hpp"

#include "pool/mysql/settings.hpp"
#include "protocol/crypto.hpp"

namespace cistern::session::mysql {

using pool::InternalQuery;

void PooledStatements::clear() {
  holding_.clear();
  error_.clear();
  has_probed_ = false;
}

void PooledStatements::will_prepare(Prepared& prepared) {
  prepared.shared_key = state_.policy().planner().sharing_key(prepared.statement);
  prepared.own_key = protocol::Reader(protocol::random_bytes(8)).big_endian(8);
}

std::uint32_t PooledStatements::prepared(const Prepared& prepared, std::uint32_t server_id) {
  place(prepared.shared_key != 0 ? prepared.shared_key : prepared.own_key, server_id);
  return ++last_id_;
}

bool PooledStatements::ensure_prepared(Prepared& prepared) {
  if (find(prepared) != nullptr) return true;
  // The present settings are needed, to go back to them.
  const bool needs_probe = !state_.policy().state().known && prepared.statement.origin->state->known && !has_probed_;
  has_probed_ = needs_probe;
  needs_probe ? void(state_.send_probe()) : prepare_again(prepared);
  return false;
}

Step PooledStatements::send(const wire::Packet& packet, Prepared& prepared) {
  if (prepared.has_cursor || prepared.has_long_data) holding_.insert(prepared.id);
  const pool::PooledConnection::Prepared* const found = find(prepared);
  std::string head(packet.bytes.substr(0, wire::header_size + 1));
  protocol::put_little_endian(head, found != nullptr ? found->id : 0, 4);
  state_.context.send(head);
  state_.context.send(packet.bytes.substr(head.size()));
  return channel_.forward_rest(packet);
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
  const bool is_private =
      prepared.needs_own_copy || holding_.contains(prepared.id) || prepared.statement.origin->outdated;
  return prepared.shared_key == 0 || is_private ? prepared.own_key : prepared.shared_key;
}

pool::PooledConnection::Prepared* PooledStatements::find(const Prepared& prepared) {
  return lease_.connection().find(key_of(prepared), prepared.shared_key);
}

// The server fixes a statement's database and modes when it prepares it, so it must get the same as the first time.
void PooledStatements::prepare_again(const Prepared& prepared) {
  const policy::State& now = state_.policy().state();
  const policy::State& then = *prepared.statement.origin->state;
  switch_meaning(now, then);
  const auto done = [this, key = key_of(prepared)](const pool::InternalResult& result) {
    result.succeeded ? place(key, result.statement_id) : note_error(result);
  };
  channel_.run({.kind = InternalQuery::Kind::prepare, .text = prepared.text, .done = done, .only_if = [this] {
                  return error_.empty();
                }});
  switch_meaning(then, now);
}

void PooledStatements::switch_meaning(const policy::State& from, const policy::State& to) {
  if (!from.known || !to.known || from.meaning == to.meaning) return;
  const auto done = [this](const pool::InternalResult& result) { note_error(result); };
  const policy::MysqlMeaning meaning = policy::read_mysql_meaning(to.meaning_text);
  if (from.database != to.database && !from.database.empty() && !to.database.empty())
    channel_.run({.kind = InternalQuery::Kind::use_database, .text = meaning.database, .done = done});
  using pool::mysql::to_literal;
  channel_.run({.text = "SET character_set_client = " + to_literal(meaning.character_set) + ", sql_mode = " +
                        to_literal(meaning.sql_mode) + ", collation_connection = " + to_literal(meaning.collation),
                .done = done});
}

void PooledStatements::note_error(const pool::InternalResult& result) {
  if (error_.empty()) error_ = result.error;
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
  if (prepared == nullptr || !error_.empty()) return channel_.drop(packet);
  const Connection::Availability availability = lease_.acquire(nullptr, Connection::Host::primary);
  if (availability == Connection::Availability::refused) return state_.context.end_with(lease_.take_refusal());
  if (availability == Connection::Availability::waiting) return stalled;
  prepared->needs_own_copy = prepared->has_long_data = true;
  return ensure_prepared(*prepared) ? send(packet, *prepared) : stalled;
}

}  // namespace cistern::session::mysql
