#pragma once

#include "session/mysql/local_replies.hpp"

namespace cistern::session::mysql {

// Handles the commands of a client that has logged in.
class RequestHandler {
 public:
  RequestHandler(SessionState& state, Server& server)
      : state_(state), context_(state.context), channel_(state.channel), server_(server) {}

  Step step(std::string_view input);
  // After `step`: the login that COM_CHANGE_USER has begun, if it has. The packet is left for that.
  std::unique_ptr<Login> take_login() { return std::move(login_); }

 private:
  Step on_command(const wire::Packet& packet);
  Step forward_for_good(const wire::Packet& packet, Shape shape);
  // Nothing once the server has run the deferred statements.
  std::optional<Step> await_deferred(const wire::Packet& packet);
  Step on_change_user(const wire::Packet& packet);
  Step on_use(const wire::Packet& packet);
  Step on_ping(const wire::Packet& packet);
  Step on_query(const wire::Packet& packet);
  Step run_text(const wire::Packet& packet, Statement& statement, const policy::Request& request);
  Step on_prepare(const wire::Packet& packet);
  Step on_execute(const wire::Packet& packet);
  policy::Request request_for(Prepared& prepared, const std::optional<wire::Execute>& execute);
  Step send_execute(const wire::Packet& packet, Prepared& prepared, const std::optional<wire::Execute>& execute);
  Step on_statement_command(const wire::Packet& packet);
  Prepared* find_prepared(const wire::Packet& packet) const;

  // Nothing if the command is to be sent.
  std::optional<Step> offer(const wire::Packet& packet, Statement& statement, const policy::Request& request);
  // For any decision but a hit or a relay.
  Step obey(Action action, const wire::Packet& packet, const Statement& statement);
  Step ask();
  void serve(const cache::Entry& entry);
  [[nodiscard]] policy::Policy& policy() const { return state_.policy(); }

  SessionState& state_;
  SessionContext& context_;
  Channel& channel_;
  Server& server_;
  LocalReplies local_{state_, server_};
  std::unique_ptr<Login> login_;
};

}  // namespace cistern::session::mysql
