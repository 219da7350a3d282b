#pragma once

#include <set>

#include "pool/lease.hpp"
#include "session/mysql/late_preparation.hpp"

namespace cistern::session::mysql {

// A pooled client's prepared statements. The client knows each by an id of Cistern's own. It has another on each
// connection, and is prepared there when it is needed.
class PooledStatements {
 public:
  PooledStatements(SessionState& state, pool::PoolLease& lease, LatePreparation& late)
      : state_(state), channel_(state.channel), lease_(lease), late_(late) {}

  // After a login or a reset.
  void clear() { holding_.clear(); }
  // Whether one has a cursor or long data on the connection.
  [[nodiscard]] bool holds_connection() const { return !holding_.empty(); }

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
  void place(std::uint64_t key, std::uint32_t server_id);
  Step close(const wire::Packet& packet, Prepared* prepared);
  Step send_long_data(const wire::Packet& packet, Prepared* prepared);

  SessionState& state_;
  Channel& channel_;
  pool::PoolLease& lease_;
  LatePreparation& late_;
  std::set<std::uint32_t> holding_;  // Those with a cursor or long data.
};

}  // namespace cistern::session::mysql
