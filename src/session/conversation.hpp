#pragma once

#include <memory>

#include "session/login.hpp"

namespace cistern::session {

// The part of a session that knows one protocol. It gives each message to the login, while there is one, and
// otherwise to its handlers of commands and replies.
class Conversation : public ErrorEncoder {
 public:
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  virtual ~Conversation() = default;

  // One of the two, once, before any other event. A background session's lease must be open.
  virtual void begin() = 0;
  virtual void begin_background() = 0;

  Step step_client(std::string_view input) { return login_ ? step_login(input) : step_command(input); }
  // Returns how many bytes it consumed.
  std::size_t step_server(std::string_view input);
  void server_info_read() {
    if (!login_) return;
    login_->server_info_read();
    advance_login();
  }
  [[nodiscard]] bool is_logging_in() const { return login_ != nullptr; }

  [[nodiscard]] virtual policy::ServerConnection& server() const = 0;
  // The server has answered everything, and nothing is half sent.
  [[nodiscard]] bool is_quiet() const { return !(login_ && login_->awaits_server()) && commands_are_answered(); }
  // Null unless a reply is being stored.
  [[nodiscard]] virtual const policy::Fill* running_fill() const = 0;
  [[nodiscard]] bool is_filling() const { return running_fill() != nullptr; }
  virtual void refuse_fills(analysis::Reason reason) = 0;
  // Sends something harmless, and hides the answer. Only while it is quiet.
  virtual void ping() = 0;
  // `input` starts with a message.
  [[nodiscard]] virtual bool ends_with_goodbye(std::string_view input) const = 0;

 protected:
  explicit Conversation(SessionContext& context) { context.errors = this; }

  virtual Step step_command(std::string_view input) = 0;
  virtual std::size_t step_reply(std::string_view input) = 0;
  [[nodiscard]] virtual bool commands_are_answered() const = 0;

  void start_login(std::unique_ptr<Login> login) { login_ = std::move(login); }

 private:
  Step step_login(std::string_view input);
  // Returns whether the login has moved on to another stage, or has ended.
  bool advance_login();

  std::unique_ptr<Login> login_;
};

}  // namespace cistern::session
