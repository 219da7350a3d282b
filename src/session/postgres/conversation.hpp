#pragma once

#include "session/conversation.hpp"
#include "session/postgres/replies.hpp"
#include "session/postgres/requests.hpp"

namespace cistern::session::postgres {

class PostgresConversation final : public Conversation {
 public:
  // `logins` is null when logins are relayed.
  PostgresConversation(SessionContext& context, pool::Logins* logins);

  void begin() override;
  void begin_background() override { start_login(server_->start_background_login()); }
  [[nodiscard]] policy::ServerConnection& server() const override { return *server_; }
  [[nodiscard]] const policy::Fill* running_fill() const override;
  void refuse_fills(analysis::Reason reason) override;
  void ping() override { state_.pipeline.ping(); }
  [[nodiscard]] bool ends_with_goodbye(std::string_view input) const override;
  [[nodiscard]] std::string encode_fault(Fault fault, std::string_view text) const override;
  [[nodiscard]] std::string encode_refusal(const Refusal& refusal) const override;

 private:
  Step step_command(std::string_view input) override { return requests_.step(input); }
  std::size_t step_reply(std::string_view input) override { return replies_.step(input); }
  [[nodiscard]] bool commands_are_answered() const override { return state_.pipeline.is_quiet(); }

  SessionState state_;
  const std::unique_ptr<Server> server_;
  RequestHandler requests_{state_, *server_};
  ReplyHandler replies_{state_, *server_};
};

}  // namespace cistern::session::postgres
