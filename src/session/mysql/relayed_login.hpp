// Logins that the server checks. The two legs may differ in TLS, so each has its own sequence numbers.
#pragma once

#include "session/mysql/dedicated_server.hpp"
#include "session/mysql/password_evidence.hpp"

namespace cistern::session::mysql {

// The first stage: it passes the server's greeting on.
class RelayedGreeting final : public Login {
 public:
  RelayedGreeting(SessionState& state, DedicatedServer& server) : state_(state), server_(server) {}

  Step step_client(std::string_view /*input*/) override { return stalled; }
  std::optional<std::size_t> step_server(std::string_view input) override;

 private:
  void relay(std::string_view payload, const wire::Greeting& greeting);

  SessionState& state_;
  DedicatedServer& server_;
};

// From the client's credentials, in its first packet or in COM_CHANGE_USER, to the server's verdict.
class RelayedLogin final : public Login {
 public:
  struct Opening {
    std::string user;
    std::string proof;
    std::string payload;  // To send in place of the first packet. Empty for COM_CHANGE_USER.
    bool secures_server = false;
  };

  RelayedLogin(SessionState& state, DedicatedServer& server, Opening opening);

  Step step_client(std::string_view input) override;
  std::optional<std::size_t> step_server(std::string_view input) override;
  [[nodiscard]] bool awaits_server() const override { return true; }

 private:
  // Whose packet is due. A full caching_sha2_password login, or one by sha256_password, may take Cistern's help.
  enum class Turn : std::uint8_t {
    opening,
    server,
    server_key,
    client,
    client_full_login,
    client_password,
    account_check,  // An internal query, which the session's usual handler answers.
  };

  Step open(const wire::Packet& packet);
  void on_answer(std::string_view payload);
  void on_request(std::string_view payload);
  void on_refusal(std::string_view payload);
  void on_acceptance(std::string_view payload);
  void admit(bool is_allowed);
  void send(std::string_view payload) { context_.send(wire::frame(server_sequence_++, payload)); }

  SessionState& state_;
  SessionContext& context_;
  DedicatedServer& server_;
  Opening opening_;
  const invalidation::Stamp began_;
  Turn turn_ = Turn::opening;
  std::uint8_t server_sequence_ = 1;
  PasswordEvidence evidence_;
  std::string plugin_;    // The last that the server asked for.
  std::string password_;  // Until the server's key has come.
  std::string ok_;        // The server's, until the client may have it.
};

}  // namespace cistern::session::mysql
