#pragma once

#include <memory>
#include <optional>

#include "protocol/mysql/handshake.hpp"
#include "session/login.hpp"
#include "session/mysql/late_preparation.hpp"

namespace cistern::session::mysql {

// A session's server connection, with what differs between its two forms in MySQL's protocol.
class Server : public virtual policy::ServerConnection {
 public:
  explicit Server(SessionState& state) : state_(state), channel_(state.channel) {}

  // Sends a command that runs no statement, once there is a connection.
  Step forward(const wire::Packet& packet, Shape shape, Purpose purpose = Purpose::plain);
  // Before a statement is sent. Returns true if it must wait, because MariaDB is being asked to report GTIDs.
  bool ask_for_gtids(const analysis::Plan& plan);
  // After it has been sent.
  void note_tracked_variables(const analysis::Plan& plan);
  // Has the server's diagnostics catch up with Cistern's own answers.
  void replay_hits();
  // Nothing if the statement is for the policy.
  std::optional<Step> before_offer(const wire::Packet& packet, Statement& statement) {
    Prepared* const prepared = state_.statements.executing;
    return prepared != nullptr && !prepared->late_error.empty() ? fail_late(packet, *prepared)
                                                                : intercept(packet, statement);
  }
  // Whether there may be warnings from an earlier statement, which some of the next would clear.
  [[nodiscard]] virtual bool may_have_warnings() const { return state_.diagnostics.server_has_warnings; }

  virtual std::unique_ptr<Login> start_login() = 0;
  virtual std::unique_ptr<Login> start_background_login() { return nullptr; }
  // The returned stage sees the packet again. Null if the packet must wait.
  virtual std::unique_ptr<Login> change_user(const wire::ChangeUser& change) = 0;
  virtual Step reset(const wire::Packet& packet) = 0;
  virtual void say_goodbye(const wire::Packet& /*packet*/) {}
  // Nothing if the command is for the server.
  virtual std::optional<Step> kill(const wire::Packet& /*packet*/, std::uint64_t /*id*/, bool /*ends_connection*/) {
    return std::nullopt;
  }
  // The last command has changed the connection in a way that nothing shows.
  virtual void keep_for_good() {}

  virtual void hit_served() {}
  // For a prepared statement's hit that came with the parameters' types.
  virtual void types_not_sent(Prepared& /*prepared*/, const wire::Packet& /*packet*/) {}
  // Whether an execution without types has to be given them.
  [[nodiscard]] virtual bool needs_types(const Prepared& prepared) const = 0;

  [[nodiscard]] virtual std::optional<Refusal> refusal_to_prepare(const wire::Packet& /*packet*/) const {
    return std::nullopt;
  }
  virtual void will_prepare(Prepared& /*prepared*/) {}
  // Gives the id that the client gets for the server's.
  virtual std::uint32_t prepared(Prepared& prepared, std::uint32_t server_id) = 0;
  // Sends an execution.
  virtual Step send_for_statement(const wire::Packet& packet, Prepared& prepared) = 0;
  // For COM_STMT_SEND_LONG_DATA, _FETCH, _RESET and _CLOSE, and for an execution of an unknown statement.
  virtual Step statement_command(const wire::Packet& packet, Prepared* prepared) = 0;

  virtual void saw_insert_id() {}
  virtual void saw_gtid(std::string_view /*gtid*/) {}
  // The reply to a command of the client's has ended. It comes before the policy hears of that.
  virtual void command_finished(bool succeeded) = 0;

 protected:
  void send_deferred(const policy::Deferred& statement) final {
    state_.context.count_sent(statement);
    channel_.send_ahead(statement.messages(), true);
  }
  virtual std::optional<Step> intercept(const wire::Packet& /*packet*/, Statement& /*statement*/) {
    return std::nullopt;
  }
  // Before a statement is sent.
  void keep_found_rows_through(const analysis::Plan& plan);
  void restore_warnings_for(const analysis::Plan& plan);
  virtual bool& reports_gtids() = 0;
  // Absent if the server cannot have lost the client's count.
  virtual std::optional<std::uint64_t> found_rows_to_replay() = 0;

  SessionState& state_;
  Channel& channel_;
  LatePreparation late_{state_};

 private:
  Step fail_late(const wire::Packet& packet, Prepared& prepared);
};

}  // namespace cistern::session::mysql
