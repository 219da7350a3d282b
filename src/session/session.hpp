// One client's session, as a state machine with no socket and no clock.
//
// Its owner sets `WorkerContext::now`, reports an event, then writes out both outboxes and follows the `wants_`
// members. This class keeps the input, its bounds, the deadlines and the order of closing. Its `Conversation` knows the
// protocol.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "session/conversation.hpp"
#include "session/inbox.hpp"
#include "session/summary.hpp"

namespace cistern::session {

class Session {
 public:
  // `logins` is null when logins are relayed.
  Session(policy::WorkerContext& worker, cache::Waker waker, Transport& transport, pool::Logins* logins);

  // One of the two, once, before any other event. A background session is over when it has run the read.
  void begin() { conversation_->begin(); }
  void begin_background(const policy::RefreshRequest& request, bool yields);

  void client_sent(std::string_view bytes);
  void server_sent(std::string_view bytes);
  // The client will send no more. What it has sent still runs, as it would on the server, unless it has to wait here.
  void client_ended();
  // The client can no longer be written to.
  void client_lost();
  // `cause` may be empty.
  void server_closed(std::string_view cause = {});
  void fail(Fault fault, std::string_view cause);
  void end_with(const Refusal& refusal);
  // For the console. It also cancels what the server is running, where Cistern has the means.
  void kill();
  // After a wake-up, or when an outbox that was full has drained.
  void resume();
  // Call a few times a second. Returns true if it did something that the owner must act on.
  bool tick();

  // The answers to what it asks of `PoolAccess`.
  void checked_out(pool::PooledConnection& connection);
  void checkout_refused(Refusal refusal);
  void interrupted();
  void server_info_read() { conversation_->server_info_read(); }

  [[nodiscard]] Summary summary() const;
  [[nodiscard]] const policy::RefreshResult& refresh_result() const { return context_.background->result; }
  // Nothing would be lost if it ended now.
  [[nodiscard]] bool is_between_transactions() const;
  [[nodiscard]] bool logged_in() const { return context_.policy != nullptr; }
  [[nodiscard]] bool has_lost_client() const { return client_ != Client::connected && !context_.background; }
  [[nodiscard]] bool said_goodbye() const { return said_goodbye_; }
  // How long the server has waited for the client's next message.
  [[nodiscard]] cache::Instant::duration silence() const {
    return server_heard_ < client_heard_ ? cache::Instant::duration() : now() - server_heard_;
  }

  Outbox& to_client() { return context_.to_client; }
  Outbox& to_server() { return context_.to_server; }
  [[nodiscard]] bool wants_server() const { return context_.wants_server; }
  [[nodiscard]] bool wants_client_bytes() const {
    return client_ == Client::connected && !over() && (needs_bytes_ || from_client_.size() < input_limit());
  }
  [[nodiscard]] bool wants_server_bytes() const {
    return !over() && (!context_.to_client.full() || may_read_ahead_of_client());
  }
  // Nothing more will be sent to the server, though it may have more to say.
  [[nodiscard]] bool wants_server_shutdown() const {
    return client_done() && !conversation_->is_filling() && !server_.is_saving_state();
  }
  // Close the server's socket now, and the client's once `to_client` is empty.
  [[nodiscard]] bool over() const { return context_.is_over(); }

 private:
  enum class Client : std::uint8_t { connected, ended, lost };

  [[nodiscard]] cache::Instant now() const { return context_.worker.now; }
  [[nodiscard]] bool client_done() const { return client_ != Client::connected && from_client_.empty(); }
  [[nodiscard]] bool may_read_ahead_of_client() const;
  // The end of a client's input lies behind all that it has sent, so a long wait reads further ahead.
  [[nodiscard]] std::size_t input_limit() const {
    return has_waited_long() ? policy::max_statement_size : Outbox::high_water;
  }
  [[nodiscard]] bool has_waited_long() const;
  [[nodiscard]] bool waits_for_policy() const { return logged_in() && context_.policy->waiting(); }
  [[nodiscard]] bool waits_for_cistern() const;
  [[nodiscard]] bool is_abandoned() const;
  [[nodiscard]] bool runs_read_for_nobody() const;
  void note_departure(Client how);
  void drop_input();
  std::size_t run_client(std::string_view input);
  void settle();
  void send_deferred_statements();
  bool enforce_deadlines();
  [[nodiscard]] bool is_worth_resuming() const;
  void shrink_if_idle();
  bool keep_server_alive();

  SessionContext context_;
  cache::Store::Reservation read_ahead_{context_.worker.backend.store};  // Of a fill, ahead of its client.
  const std::unique_ptr<Conversation> conversation_;
  policy::ServerConnection& server_;
  Inbox from_client_;
  Client client_ = Client::connected;
  bool needs_bytes_ = false;  // The message at the head of the input is not complete.
  bool said_goodbye_ = false;
  bool shrunk_ = false;
  const cache::Instant started_;
  cache::Instant login_began_;  // At the latest. COM_CHANGE_USER begins another.
  cache::Instant client_heard_;
  cache::Instant server_heard_;
  cache::Instant departed_;
  std::optional<cache::Instant> waiting_since_;  // Of the message at the head of the input, for Cistern itself.
};

}  // namespace cistern::session
