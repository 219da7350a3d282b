// One client's conversation with the database, as a state machine with no socket and no clock.
//
// Its owner sets `Desk::now`, reports an event, then writes out both outboxes and follows the `wants_` members.
// This class keeps the buffers, their bounds and the order of closing. A subclass knows one protocol.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "session/outbox.hpp"
#include "session/policy.hpp"
#include "session/summary.hpp"

namespace cistern::session {

// Why Cistern itself ends a session.
enum class Fault : std::uint8_t { bad_message, server_unreachable, server_lost, too_many_clients };

class Session {
 public:
  Session(Desk& desk, cache::Waker waker);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session() = default;

  void client_sent(std::string_view bytes);
  void server_sent(std::string_view bytes);
  // The client will send no more. What it has sent still runs, as it would on the server.
  void client_ended();
  // The client can no longer be written to.
  void client_lost();
  void server_closed();
  void fail(Fault fault, std::string_view cause);
  // After a wake-up, or when an outbox that was full has drained.
  void resume();
  // Call a few times a second. Returns true if it did something that the owner must act on.
  bool tick();

  [[nodiscard]] Summary summary() const;

  Outbox& to_client() { return to_client_; }
  Outbox& to_server() { return to_server_; }
  [[nodiscard]] bool wants_server() const { return wants_server_; }
  [[nodiscard]] bool wants_client_bytes() const {
    return !client_ended_ && !over_ && (starved_ || from_client_.size() < Outbox::high_water);
  }
  [[nodiscard]] bool wants_server_bytes() const { return !over_ && (!to_client_.full() || outruns_client()); }
  // Nothing more will be sent to the server, though it may have more to say.
  [[nodiscard]] bool wants_server_shutdown() const { return client_done() && !is_filling(); }
  // Close the server's socket now, and the client's once `to_client` is empty.
  [[nodiscard]] bool over() const { return over_; }

 protected:
  // What a step did with the bytes at the head of its input.
  struct Step {
    std::size_t consumed = 0;
    bool starved = false;  // It needs more bytes, rather than another event.
  };
  static constexpr Step stalled{0, false};
  static constexpr Step starved{0, true};

  virtual Step step_client(std::string_view input) = 0;
  // Returns how many bytes it consumed.
  virtual std::size_t step_server(std::string_view input) = 0;
  // Empty when an error would land in the middle of a message, or follow the server's own.
  [[nodiscard]] virtual std::string encode_fault(Fault fault, std::string_view text) const = 0;
  [[nodiscard]] virtual bool is_filling() const = 0;
  virtual void refuse_fills(sql::Reason reason) = 0;
  // Sends something harmless, if the server is idle, and hides the answer. Returns whether it did.
  virtual bool ping() = 0;

  [[nodiscard]] Desk& desk() const { return desk_; }
  [[nodiscard]] const cache::Waker& waker() const { return waker_; }
  // Null until the server has accepted the login.
  [[nodiscard]] Policy* policy() const { return policy_.get(); }
  void start_policy(const Identity& identity, sql::Syntax syntax, cache::Stamp login_began);
  void connect() { wants_server_ = true; }
  void send(std::string_view bytes) {
    to_server_.append(bytes);
    server_used_ = desk_.now;
  }
  // The client said goodbye.
  Step quit(std::size_t size);
  Step reject(std::string_view cause);

 private:
  [[nodiscard]] bool outruns_client() const;
  [[nodiscard]] bool client_done() const { return client_ended_ && from_client_.empty(); }
  std::size_t run_client(std::string_view input);
  void settle();

  Desk& desk_;
  cache::Waker waker_;
  std::unique_ptr<Policy> policy_;
  std::string from_client_;
  std::string from_server_;
  Outbox to_client_;
  Outbox to_server_;
  cache::Instant client_heard_;
  cache::Instant server_used_;
  cache::Instant started_;
  std::uint64_t server_connection_ = 0;
  bool wants_server_ = false;
  bool starved_ = false;
  bool client_ended_ = false;
  bool client_lost_ = false;
  bool quit_ = false;
  bool over_ = false;
  bool shrunk_ = false;
};

std::unique_ptr<Session> make_postgres_session(Desk& desk, cache::Waker waker);
std::unique_ptr<Session> make_mysql_session(Desk& desk, cache::Waker waker);

}  // namespace cistern::session
