#pragma once

#include <set>
#include <string>
#include <utility>

#include "pool/lease.hpp"
#include "session/mysql/state.hpp"

namespace cistern::session::mysql {

// A pooled client's prepared statements. The client knows each by an id of Cistern's own. It has another on each
// connection, and is prepared there when it is needed.
class PooledStatements {
 public:
  PooledStatements(SessionState& state, pool::PoolLease& lease)
      : state_(state), channel_(state.channel), lease_(lease) {}

  // After a login or a reset.
  void clear();
  // Whether one has a cursor or long data on the connection.
  [[nodiscard]] bool holds_connection() const { return !holding_.empty(); }
  // The payload of the error with which preparing one again has failed, for the client's next statement.
  std::string take_error() { return std::exchange(error_, {}); }

  void will_prepare(Prepared& prepared);
  // Returns the client's id.
  std::uint32_t prepared(const Prepared& prepared, std::uint32_t server_id);
  // Returns false if the command must wait until the statement has been prepared on this connection.
  bool ensure_prepared(Prepared& prepared);
  // Sends a command under the connection's id.
  Step send(const wire::Packet& packet, Prepared& prepared);
  Step command(const wire::Packet& packet, Prepared* prepared);
  void command_finished(bool succeeded);

 private:
  [[nodiscard]] std::uint64_t key_of(const Prepared& prepared) const;
  pool::PooledConnection::Prepared* find(const Prepared& prepared);
  void prepare_again(const Prepared& prepared);
  void switch_meaning(const policy::State& from, const policy::State& to);
  void note_error(const pool::InternalResult& result);
  void place(std::uint64_t key, std::uint32_t server_id);
  Step close(const wire::Packet& packet, Prepared* prepared);
  Step send_long_data(const wire::Packet& packet, Prepared* prepared);

  SessionState& state_;
  Channel& channel_;
  pool::PoolLease& lease_;
  std::uint32_t last_id_ = 0;
  std::set<std::uint32_t> holding_;  // Those with a cursor or long data.
  std::string error_;
  bool has_probed_ = false;  // Before preparing again.
};

}  // namespace cistern::session::mysql
