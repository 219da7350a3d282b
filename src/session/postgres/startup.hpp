#pragma once

#include <variant>
#include "session/postgres/server.hpp"

namespace cistern::session::postgres {

// The first stage of every connection: requests for encryption, and then a login or a cancel request.
class Startup final : public Login {
 public:
  Startup(SessionContext& context, Server& server) : context_(context), server_(server) {}

  Step step_client(std::string_view input) override;

 private:
  Step on_encryption_request(wire::Startup::Kind kind, std::size_t size, std::string_view input);

  SessionContext& context_;
  Server& server_;
  int encryption_requests_ = 0;
};

// For the stages after it. Gives the client's whole answer to an authentication request, or else what to do.
std::variant<wire::Message, Step> read_login_answer(SessionContext& context, Server& server, std::string_view input,
                                                    bool is_due);

}  // namespace cistern::session::postgres
