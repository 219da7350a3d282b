#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "policy/policy.hpp"
#include "pool/lease.hpp"
#include "session/outbox.hpp"
#include "session/transport.hpp"

namespace cistern::session {

using policy::Action;
using policy::Refusal;
using policy::Statement;

// What was done with the bytes at the head of the client's input.
struct Step {
  enum class Next : std::uint8_t {
    go_on,       // With the bytes that are left, or after another event if none was consumed.
    more_bytes,  // The message is not complete.
    goodbye,     // The client has ended its session.
  };

  std::size_t consumed = 0;
  Next next = Next::go_on;
};
inline constexpr Step stalled{};
inline constexpr Step needs_bytes{0, Step::Next::more_bytes};
inline constexpr Step goodbye{0, Step::Next::goodbye};

// Why Cistern itself ends a session.
enum class Fault : std::uint8_t { bad_message, server_lost, too_many_clients, not_allowed, shutting_down };

// Puts an error that ends the session in the client's protocol.
class ErrorEncoder {
 public:
  [[nodiscard]] virtual std::string encode_fault(Fault fault, std::string_view text) const = 0;
  [[nodiscard]] virtual std::string encode_refusal(const Refusal& refusal) const = 0;

 protected:
  ~ErrorEncoder() = default;
};

// The rest of a message that is passed on, or dropped, as it arrives.
struct Remainder {
  std::size_t size = 0;
  bool is_forwarded = true;

  std::string_view take(std::string_view input) {
    const std::string_view piece = input.substr(0, size);
    size -= piece.size();
    return piece;
  }
};

// What all parts of one session share, in either protocol.
class SessionContext {
 public:
  // Which faults the client is told of. The server's own error says more than that the server has gone.
  enum class FaultReports : std::uint8_t { all, unless_server_lost, none };

  SessionContext(policy::WorkerContext& thread, cache::Waker wake, Transport& sockets)
      : worker(thread), waker(std::move(wake)), transport(sockets), server_used(thread.now) {}

  void send(std::string_view bytes) {
    withheld ? void(withheld->append(bytes)) : to_server.append(bytes);
    server_used = worker.now;
  }
  void count_sent(const policy::Deferred& statement) const {
    stats::AddedStatements& added = worker.recorder.added();
    ++(statement.planned ? added.sent_later : added.own);
  }
  // Passes on, or drops, more of the client's message.
  Step continue_client_message(std::string_view input) {
    const std::string_view piece = client_rest.take(input);
    if (client_rest.is_forwarded) send(piece);
    return {piece.size()};
  }
  // Bytes that came in clear must not pass for protected ones. Returns false, and ends the session, if any have.
  bool secure_server();
  void start_policy(policy::ServerConnection& server, const policy::Identity& identity, sql::Syntax syntax,
                    invalidation::Stamp login_began);

  // Each ends the session with an error for the client.
  Step fail(Fault fault, std::string_view cause);
  Step reject(std::string_view cause) { return fail(Fault::bad_message, cause); }
  Step end_with(const Refusal& refusal);
  // The server's error for a statement that the client was told had succeeded.
  void deferred_failed(std::string_view sql_state, std::uint16_t code, std::string_view message) {
    end_with({std::string(sql_state), code,
              std::string(message).append(" (Cistern had answered that statement, and has now sent it)")});
  }
  // Whether logins run code there, as far as the catalog shows. Absent without one.
  [[nodiscard]] std::optional<bool> logins_run_code(const std::string& database) const;
  // Ends the session without an error.
  void end() { over_ = true; }
  [[nodiscard]] bool is_over() const { return over_; }
  void note_relayed(bool is_error) { fault_reports = is_error ? FaultReports::unless_server_lost : FaultReports::all; }

  policy::WorkerContext& worker;
  const cache::Waker waker;
  Transport& transport;
  const ErrorEncoder* errors = nullptr;  // The conversation sets it.
  pool::PoolLease* lease = nullptr;      // Only for the pool's answers, which a dedicated connection never gets.

  std::unique_ptr<policy::BackgroundRead> background;  // Null for a session with a client.
  std::unique_ptr<policy::Policy> policy;              // Null until the server has accepted the login.

  Outbox to_client;
  Outbox to_server;
  // Present while what is sent has to wait for a reply. The client is not read then, so it holds one request at most.
  std::optional<std::string> withheld;
  std::string from_server;  // The start of a message.
  Remainder client_rest;
  Remainder server_rest;
  FaultReports fault_reports = FaultReports::all;
  bool wants_server = false;  // The owner is to open a connection for this client.
  cache::Instant server_used;

 private:
  bool over_ = false;
};

}  // namespace cistern::session
