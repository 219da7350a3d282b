#pragma once

#include <memory>
#include <optional>

#include "session/context.hpp"

namespace cistern::session {

// One stage of logging in. While there is one, it gets the client's messages in place of the commands' handler.
class Login {
 public:
  Login() = default;
  Login(const Login&) = delete;
  Login& operator=(const Login&) = delete;
  virtual ~Login() = default;

  virtual Step step_client(std::string_view input) = 0;
  // Returns how many bytes it consumed, or nothing if they are not part of the login.
  virtual std::optional<std::size_t> step_server(std::string_view /*input*/) { return std::nullopt; }
  // The answer to `PoolAccess::read_server_info`.
  virtual void server_info_read() {}
  // Whether it waits for the server's verdict on the session's own connection.
  [[nodiscard]] virtual bool awaits_server() const { return false; }

  [[nodiscard]] bool is_done() const { return done_; }
  // Null after the last stage.
  std::unique_ptr<Login> take_successor() { return std::move(successor_); }

 protected:
  void finish(std::unique_ptr<Login> successor = nullptr) {
    done_ = true;
    successor_ = std::move(successor);
  }

 private:
  bool done_ = false;
  std::unique_ptr<Login> successor_;
};

}  // namespace cistern::session
