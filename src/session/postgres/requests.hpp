#pragma once

#include "session/postgres/local_replies.hpp"

namespace cistern::session::postgres {

// Handles the messages of a client that has logged in. What a hit or a local answer kept from the server, a statement
// or a portal, is sent when the client next refers to it.
class RequestHandler {
 public:
  RequestHandler(SessionState& state, Server& server)
      : state_(state), context_(state.context), pipeline_(state.pipeline), server_(server) {}

  Step step(std::string_view input);

 private:
  Step on_message(const wire::Message& message, std::string_view input);
  Step on_copy_message(const wire::Message& message);
  Statement* read_query(const wire::Message& message);
  Step on_query(const wire::Message& message);
  Step relay_query(const wire::Message& message, std::string_view text, policy::InFlightStatement statement,
                   bool pipelined);
  Step on_parse(const wire::Message& message);
  Step on_bind(const wire::Message& message);
  Step on_describe(const wire::Message& message);
  Step on_execute(const wire::Message& message);
  Step on_close(const wire::Message& message);
  Step on_sync(const wire::Message& message);
  Step on_run(const Run& run);
  void serve_run(const Run& run, const PreparedPtr& prepared, const policy::Decision& decision);

  // For any decision but a hit or a relay.
  Step obey(Action action, const wire::Message& message);
  [[nodiscard]] bool fails_without_server() const {
    return !server_.is_attached() || server_.deferred().has_transaction();
  }
  void ask();
  Step fail_locally(const wire::Message& message, const Refusal& refusal);
  // Gives nothing if the message can go on.
  std::optional<Step> await_server(const wire::Message& message);

  bool read_parse(const wire::Message& message, Prepared& prepared);
  void send_parse(const wire::Message& message, std::string_view name, PreparedPtr prepared);
  void send_bind(const wire::Message& message, const wire::Bind& binding, const Statements::Found& found,
                 const std::string* substitute);
  void send_execute(const wire::Message& message, Kind kind, policy::InFlightStatement statement);
  std::optional<Step> restore_portals_for(Statement& statement, const wire::Message& message);
  void restore_portal(std::string_view name);
  [[nodiscard]] policy::Policy& policy() const { return state_.policy(); }

  SessionState& state_;
  SessionContext& context_;
  Pipeline& pipeline_;
  Server& server_;
  LocalReplies local_{state_, server_};
};

}  // namespace cistern::session::postgres
