// One client's conversation with the database, as a state machine with no socket and no clock.
//
// Its owner sets `Desk::now`, reports an event, then writes out both outboxes and follows the `wants_` members.
// This class keeps the buffers, their bounds and the order of closing. A subclass knows one protocol.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "session/inbox.hpp"
#include "session/outbox.hpp"
#include "session/policy.hpp"
#include "session/summary.hpp"

namespace cistern::session {

// Why Cistern itself ends a session.
enum class Fault : std::uint8_t { bad_message, server_lost, too_many_clients, not_allowed, shutting_down };

class Session {
 public:
  Session(Desk& desk, cache::Waker waker, Transport& transport);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session() = default;

  // Once, before any other event.
  virtual void begin() {}
  // The answer to `Transport::knock`.
  virtual void knocked() {}
  // Instead of `begin`, for a session without a client. It is over when it has run the read.
  void begin_background(const Recipe& recipe, bool yields);
  [[nodiscard]] const Ending& ending() const { return background_->ending; }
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
  // The answers to `Transport::borrow` and `Transport::interrupt`.
  void lend(Line& line);
  void refuse(Refusal refusal);
  void interrupted();
  // After a wake-up, or when an outbox that was full has drained.
  void resume();
  // Call a few times a second. Returns true if it did something that the owner must act on.
  bool tick();

  [[nodiscard]] Summary summary() const;
  // Nothing would be lost if it ended now.
  [[nodiscard]] bool is_between_transactions() const;
  [[nodiscard]] bool logged_in() const { return policy_ != nullptr; }
  // How long the server has waited for the client's next message.
  [[nodiscard]] cache::Instant::duration silence() const {
    return server_heard_ < client_heard_ ? cache::Instant::duration() : desk_.now - server_heard_;
  }

  Outbox& to_client() { return to_client_; }
  Outbox& to_server() { return to_server_; }
  [[nodiscard]] bool wants_server() const { return wants_server_; }
  [[nodiscard]] bool wants_client_bytes() const {
    return !client_ended_ && !over_ && (starved_ || from_client_.size() < input_limit());
  }
  [[nodiscard]] bool wants_server_bytes() const { return !over_ && (!to_client_.full() || outruns_client()); }
  // Nothing more will be sent to the server, though it may have more to say.
  [[nodiscard]] bool wants_server_shutdown() const { return client_done() && !is_filling() && !tidying_; }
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
  [[nodiscard]] virtual std::string encode_refusal(const Refusal& refusal) const = 0;
  [[nodiscard]] virtual bool is_filling() const = 0;
  virtual void refuse_fills(sql::Reason reason) = 0;
  // Sends something harmless, if the server is idle, and hides the answer. Returns whether it did.
  virtual bool ping() = 0;
  // `input` starts with a message.
  [[nodiscard]] virtual bool ends_with_goodbye(std::string_view input) const = 0;

  // With a loan. The server has answered everything, and nothing is half sent.
  [[nodiscard]] virtual bool is_quiet() const = 0;
  // It has a transaction, or something else that cannot move.
  [[nodiscard]] virtual bool holds_line() const = 0;
  // Reads from the line what the next one must be given. Returns false when there is nothing left to read.
  virtual bool tidy() = 0;
  virtual void line_left() = 0;
  // Starts the policy of a session whose client has, or needs, no login.
  virtual void greet(const Welcome& welcome) = 0;
  // As `Loan::SetUp`.
  virtual bool set_up(const Statement& statement) = 0;

  [[nodiscard]] Desk& desk() const { return desk_; }
  [[nodiscard]] const cache::Waker& waker() const { return waker_; }
  // Null until the server has accepted the login.
  [[nodiscard]] Policy* policy() const { return policy_.get(); }
  void start_policy(const Identity& identity, sql::Syntax syntax, cache::Stamp login_began);
  [[nodiscard]] Transport& transport() const { return transport_; }
  // Null when logins are relayed.
  [[nodiscard]] Logins* logins() const { return desk_.backend.logins; }
  [[nodiscard]] Loan* loan() const { return loan_.get(); }
  Logins::Caller& caller();
  [[nodiscard]] bool lacks_tls() const {
    return transport_.client_tls() == Transport::Demand::always && !transport_.client_security().is_private();
  }
  [[nodiscard]] bool login_must_wait(std::string_view user);
  Step refuse_login(std::string_view user, const Refusal& refusal);
  void start_loan(const Account& account, Secret secret, std::shared_ptr<const Settings> settings, bool yields = false);
  // Null until the server has shown that it accepts the loan's account. If it does not, the session ends.
  std::shared_ptr<const Welcome> await_welcome();
  // Whether the line could break now, and the client never know.
  [[nodiscard]] bool can_lose_line() const { return loan_ && is_quiet() && !holds_line() && loan_->can_lose(); }
  // Bytes that came in clear must not pass for protected ones. Returns false, and ends the session, if any have.
  bool secure_server();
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
  // The end of a client's input lies behind all that it has sent, so a long wait reads further ahead.
  [[nodiscard]] std::size_t input_limit() const { return is_held_long() ? max_statement_size : Outbox::high_water; }
  [[nodiscard]] bool is_held_long() const;
  [[nodiscard]] bool waits_for_cistern() const;
  [[nodiscard]] bool is_abandoned() const;
  void drop_input();
  std::size_t run_client(std::string_view input);
  void settle();
  void heed_interruptions();
  bool start_background_policy();
  // Returns whether the line was given back.
  bool settle_loan();

  Desk& desk_;
  cache::Waker waker_;
  Transport& transport_;
  std::unique_ptr<Logins::Caller> caller_;
  std::unique_ptr<Policy::Background> background_;
  std::unique_ptr<Loan> loan_;
  std::unique_ptr<Policy> policy_;
  Inbox from_client_;
  std::string from_server_;
  Outbox to_client_;
  Outbox to_server_;
  cache::Instant client_heard_;
  cache::Instant server_heard_;
  cache::Instant server_used_;
  cache::Instant started_;
  std::optional<cache::Instant> held_since_;  // When the message at the head of the input began to wait for Cistern.
  std::uint64_t server_connection_ = 0;
  bool wants_server_ = false;
  bool starved_ = false;
  bool client_ended_ = false;
  bool client_lost_ = false;
  bool quit_ = false;
  bool over_ = false;
  bool shrunk_ = false;
  bool tidying_ = false;
};

std::unique_ptr<Session> make_postgres_session(Desk& desk, cache::Waker waker, Transport& transport);
std::unique_ptr<Session> make_mysql_session(Desk& desk, cache::Waker waker, Transport& transport);

}  // namespace cistern::session
