#pragma once

#include <memory>

#include "session/login.hpp"
#include "session/postgres/state.hpp"

namespace cistern::session::postgres {

// A session's server connection, with what differs between its two forms in PostgreSQL's protocol.
class Server : public virtual policy::ServerConnection {
 public:
  // Each takes the startup packet, which the returned stage does not see again.
  virtual std::unique_ptr<Login> start_login(const wire::Startup& startup, std::string_view packet) = 0;
  // Null if the request has been dealt with.
  virtual std::unique_ptr<Login> start_cancel(const wire::Startup& startup, std::string_view packet) = 0;
  virtual std::unique_ptr<Login> start_background_login() { return nullptr; }
  virtual void say_goodbye() {}

  // Sends what stands for the client's Parse. One of its pending replies `defines`.
  virtual void send_parse(const wire::Message& message, std::string_view name, const PreparedPtr& prepared) = 0;
  // Sends a Bind or a Describe. `name` points into it. `prepared` may be null.
  virtual void send_for_statement(const wire::Message& message, std::string_view name, const PreparedPtr& prepared) = 0;

  // Whether the statement may now give other columns than the client was told, and the server would not notice.
  virtual bool doubts_columns(Prepared& /*prepared*/) { return false; }
  // Sends what finds that out, or what fails the client's statement if it does.
  virtual void check_columns(const PreparedPtr& /*prepared*/) {}

  // For pending replies with `describes` and `places`.
  virtual void described(Prepared& /*prepared*/, const wire::Message& /*message*/) {}
  virtual void placed(std::uint64_t /*key*/, bool /*succeeded*/) {}
  virtual void deallocated_all() {}
};

}  // namespace cistern::session::postgres
