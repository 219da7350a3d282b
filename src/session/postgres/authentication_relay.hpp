// The authentication messages of a login that the server checks.
//
// They pass as they are, but for SCRAM with TLS on both legs. Its channel binding names one certificate, so the client
// is asked for its password inside TLS, and Cistern answers the server.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/postgres/scram.hpp"
#include "session/transport.hpp"

namespace cistern::session::postgres {

class AuthenticationRelay {
 public:
  // Whole messages.
  struct Output {
    std::string to_client;
    std::string to_server;
    std::optional<policy::Refusal> refusal;
  };

  AuthenticationRelay(const Transport& transport, std::string user) : transport_(transport), user_(std::move(user)) {}

  // Each takes a message's body.
  Output server_asked(std::string_view request);
  Output client_answered(std::string_view answer);

  [[nodiscard]] bool awaits_client() const {
    return stage_ == Stage::awaits_answer || stage_ == Stage::awaits_password;
  }

 private:
  enum class Stage : std::uint8_t {
    unasked,        // The server has asked for no proof.
    awaits_answer,  // To the server's own request.
    awaits_server,
    awaits_password,
    own_scram,
  };

  Output offer_mechanisms(std::string_view request);
  Output continue_scram(std::string_view request);

  const Transport& transport_;
  std::string user_;
  Stage stage_ = Stage::unasked;
  std::string mechanisms_;
  std::optional<protocol::postgres::ScramClient> scram_;
};

}  // namespace cistern::session::postgres
