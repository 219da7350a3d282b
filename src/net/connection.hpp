// The sockets of one session. It moves bytes as the session asks, and decides nothing.
#pragma once

#include <array>
#include <list>
#include <memory>

#include "net/worker.hpp"
#include "session/session.hpp"

namespace cistern::net {

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Worker& worker, Route& route, Socket client, Seat seat);

  void start();
  void tick(cache::Instant now);
  void close();
  void describe(std::vector<session::Summary>& out);

 private:
  struct Side {
    Socket socket;
    bool reading = false;
    bool awaiting_room = false;
    bool send_closed = false;
    // Only an operation that waits needs a buffer of its own. What does not fit comes through the thread's.
    std::array<char, 1024> buffer{};
  };

  void advance();
  bool write(Side& side, session::Outbox& outbox);
  void read(Side& side);
  void on_read(Side& side, ErrorCode error, std::size_t size);
  void deliver(Side& side, std::string_view bytes);
  [[nodiscard]] bool wants_bytes(const Side& side) const;
  void dial_server();
  void end_session();
  void note_time() { route_.desk.now = std::chrono::steady_clock::now(); }

  Worker& worker_;
  Route& route_;
  Seat seat_;
  Side client_;
  Side server_;
  bool dialled_ = false;
  std::unique_ptr<session::Session> session_;  // Null once it is over.
  session::Outbox farewell_;                   // What the client is still owed by then.
  cache::Instant farewell_deadline_;
  std::list<std::shared_ptr<Connection>>::iterator place_;
};

}  // namespace cistern::net
