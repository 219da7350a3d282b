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
  Step on_direct_tls(std::string_view input);
  Step on_encryption_request(wire::Startup::Kind kind, std::size_t size, std::string_view input);

  SessionContext& context_;
  Server& server_;
  int encryption_requests_ = 0;
};

// For the stages after it. Gives the client's whole answer to an authentication request, or else what to do.
std::variant<wire::Message, Step> read_login_answer(SessionContext& context, Server& server, std::string_view input,
                                                    bool is_due);

// For a startup parameter, as a name and a value.
inline constexpr auto gives_custom_setting = [](const auto& parameter) {
  return std::string_view(parameter.first == "options" ? parameter.second : parameter.first).find('.') !=
         std::string_view::npos;
};

// For a startup parameter, or one that the server reports.
inline void add_to_login(policy::Identity& identity, std::string_view name, std::string_view value) {
  if (name == "application_name") return;
  protocol::put_c_string(identity.login, name);
  protocol::put_c_string(identity.login, value);
}

}  // namespace cistern::session::postgres
