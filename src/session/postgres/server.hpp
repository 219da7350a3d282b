#pragma once

#include <memory>

#include "session/login.hpp"
#include "session/postgres/state.hpp"

namespace cistern::session::postgres {

// A session's server connection, with what differs between its two forms in PostgreSQL's protocol.
class Server : public virtual policy::ServerConnection {
 public:
  explicit Server(SessionState& state) : state_(state), pipeline_(state.pipeline) {}

  // Each takes the startup packet, which the returned stage does not see again.
  // Null if the packet must wait, or has been refused.
  virtual std::unique_ptr<Login> start_login(const wire::Startup& startup, std::string_view packet) = 0;
  // Null if the request has been dealt with.
  virtual std::unique_ptr<Login> start_cancel(const wire::Startup& startup, std::string_view packet) = 0;
  virtual std::unique_ptr<Login> start_background_login() { return nullptr; }
  virtual void say_goodbye() {}

  // Sends what stands for the client's Parse. One of its pending replies `defines`.
  virtual void send_parse(const wire::Message& message, std::string_view name, const PreparedPtr& prepared) = 0;
  // Sends a Bind or a Describe. `name` points into it. `prepared` may be null.
  virtual void send_for_statement(const wire::Message& message, std::string_view name, const PreparedPtr& prepared) = 0;

  // Cistern is about to answer the Parse of a named statement.
  virtual void keep_statement(Prepared& /*prepared*/) {}
  // Gives the server the statement that the client has under this name, if it has not got it.
  void restore_statement(std::string_view name, const Statements::Found& found,
                         Disposition disposition = Disposition::errors_only);
  // The same for a Bind or a Describe, which then fails if the server's copy has other columns than the client expects.
  void restore_for_use(std::string_view name, const Statements::Found& found);
  // Prepares this text under Cistern's own name in the statement's place, with the same check.
  void parse_as_own(std::string_view text, const PreparedPtr& prepared);

  // For an execution that Cistern has answered. The client had the statement under this name.
  std::string encode_deferred_run(std::string_view name, const PreparedPtr& prepared, std::string_view arguments);

  // The text to run in place of the statement that the policy has just let through. Null for its own.
  [[nodiscard]] virtual const std::string* substitute() const { return nullptr; }
  // What the client is to get for a ParameterStatus. It may be empty.
  [[nodiscard]] virtual std::string own_report(const wire::Message& report) const { return std::string(report.bytes); }

  // For pending replies with `places`. The columns are null if it failed.
  virtual void placed(std::uint64_t /*key*/, const Columns* /*columns*/) {}
  virtual void deallocated_all() {}

 protected:
  // Follows a Parse that Cistern has sent for the statement under this name.
  PendingReply& check_columns(std::string_view name, const PreparedPtr& prepared);
  // Gives a named statement's name on the server, and adds the messages that put it there. If they fail, the session
  // ends.
  virtual std::string prepare_deferred(std::string_view name, Prepared& prepared, std::string& messages);
  void send_deferred(const policy::Deferred& statement) override;

  SessionState& state_;
  Pipeline& pipeline_;

 private:
  void parse_late(std::string_view name, const PreparedPtr& prepared, Disposition disposition);
};

}  // namespace cistern::session::postgres
