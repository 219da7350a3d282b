// The packets of one command and its reply. MySQL takes one command at a time; those that a client sends ahead wait in
// its input, and Cistern's own wait in the queue. Only deferred statements go ahead of a command without a wait.
#pragma once

#include <boost/container/devector.hpp>
#include <cstdint>

#include "pool/internal_queries.hpp"
#include "protocol/mysql/commands.hpp"
#include "protocol/mysql/reply.hpp"
#include "session/context.hpp"

namespace cistern::session::mysql {

namespace wire = protocol::mysql;
using Shape = wire::Reply::Shape;

// Why the present command was sent, which says what to do with its reply.
enum class Purpose : std::uint8_t { plain, statement, prepare, reset, internal };

// The connection's flags, from the last OK or EOF packet.
struct Status {
  std::uint16_t flags = 0;
  bool certain = false;  // An error packet has no flags.

  [[nodiscard]] bool has(std::uint16_t flag) const { return (flags & flag) != 0; }
  [[nodiscard]] std::uint16_t of_connection() const { return flags & wire::status::of_connection; }
  [[nodiscard]] policy::ServerStatus for_policy() const {
    using enum policy::ServerStatus::Transaction;
    return {has(wire::status::in_transaction) ? open : idle, has(wire::status::autocommit), certain};
  }
  // What the flags show of how the server splits text.
  [[nodiscard]] sql::Syntax syntax() const {
    return {Engine::mysql, !has(wire::status::no_backslash_escapes), sql::Encoding::unsafe, sql::DoubleQuotes::unknown};
  }
};

class Channel {
 public:
  // What the client's next packet belongs to.
  enum class Input : std::uint8_t { new_command, same_command, file };

  // A command whose reply comes before that of the present one, and goes to nobody.
  struct Ahead {
    wire::Reply reply;
    bool is_deferred = false;
  };

  explicit Channel(SessionContext& context) : internal_queries(context.worker.recorder.added()), context_(context) {}

  // To the client.
  void greet(std::string_view payload);
  void write(std::string_view payload) { context_.to_client.append(wire::frame(next_sequence++, payload)); }
  // Each answers a command without sending it.
  Step answer_ok(const wire::Packet& packet);
  Step answer_error(const wire::Packet& packet, const Refusal& refusal);
  [[nodiscard]] std::string encode_error(std::uint16_t code, std::string_view sql_state, std::string_view text) const;
  [[nodiscard]] std::string encode_refusal(const Refusal& refusal) const;

  // To the server. Each takes a client's packet, of which only the start may have arrived.
  Step forward(const wire::Packet& packet);
  Step drop(const wire::Packet& packet);
  // For a command on a prepared statement, which has this id on the server.
  Step forward_with_id(const wire::Packet& packet, std::uint32_t id);
  // For the later packets of a command or a file.
  Step continue_input(const wire::Packet& packet);
  // Before a command that has a reply is sent.
  void expect(Shape shape, Purpose why);
  // The client's next command waits until every internal query has been answered.
  Step run(pool::InternalQuery query);
  void send_next_internal_query();
  void send_ahead(std::string_view command, bool is_deferred);
  // Tells the policy, if there is one, that the server has finished a command.
  void report_ready() const;

  [[nodiscard]] bool is_answered() const { return reply.done() && context_.server_rest.size == 0; }
  [[nodiscard]] bool is_quiet() const;
  [[nodiscard]] std::uint64_t internal_queries_sent() const { return internal_queries_sent_; }

  std::uint64_t capabilities = 0;  // The client's. The server's leg may also have session tracking.
  Status status;                   // As the client knows it.
  boost::container::devector<Ahead> ahead;
  wire::Reply reply;
  Purpose purpose = Purpose::plain;
  bool reply_warned = false;
  pool::InternalQueries internal_queries;
  Input input = Input::new_command;
  std::uint8_t next_sequence = 0;  // For a packet of Cistern's own to the client.

 private:
  Step pass(const wire::Packet& packet, bool is_forwarded);

  SessionContext& context_;
  std::uint64_t internal_queries_sent_ = 0;
  bool has_greeted_ = false;
  bool file_packet_was_full_ = false;
};

}  // namespace cistern::session::mysql
