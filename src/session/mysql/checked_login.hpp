// Logins that Cistern checks itself.
#pragma once

#include "protocol/mysql/server_login.hpp"
#include "session/mysql/pooled_server.hpp"

namespace cistern::session::mysql {

// Greets the client as the server would. The stage that it gives may first have to wait for the server's own greeting.
std::unique_ptr<Login> start_checked_login(SessionState& state, PooledServer& server);

// From the client's credentials, in its first packet or in COM_CHANGE_USER, to Cistern's verdict.
class CheckedLogin final : public Login {
 public:
  struct Opening {
    wire::Credentials credentials;
    std::string nonce;
    pool::mysql::Reset reset = pool::mysql::Reset::none;
    std::shared_ptr<const policy::Settings> earlier_settings;  // Of the same user, before COM_CHANGE_USER.
  };

  CheckedLogin(SessionState& state, PooledServer& server, Opening opening)
      : state_(state), server_(server), opening_(std::move(opening)) {}

  Step step_client(std::string_view input) override;

 private:
  enum class Stage : std::uint8_t { opening, authenticating, awaiting_server };

  // Nothing once the client has proved its password.
  std::optional<Step> authenticate(const wire::Packet& packet);
  wire::ServerLogin::Step start_check(const config::User* user);
  void open_lease();

  SessionState& state_;
  PooledServer& server_;
  Opening opening_;
  Stage stage_ = Stage::opening;
  std::optional<wire::ServerLogin> check_;
  pool::Secret secret_;
};

}  // namespace cistern::session::mysql
