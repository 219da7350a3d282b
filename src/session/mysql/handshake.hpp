#pragma once

#include <functional>
#include <variant>

#include "protocol/mysql/handshake.hpp"
#include "session/login.hpp"
#include "session/mysql/state.hpp"

namespace cistern::session::mysql {

// For a stage of a login. Gives the client's whole packet, or else what to do.
std::variant<wire::Packet, Step> read_login_packet(SessionContext& context, std::string_view input);

// The stage after the greeting: the client's request for TLS, if any, and the checks on its first real packet.
class Handshake final : public Login {
 public:
  struct Terms {
    bool offers_tls = false;
    std::uint64_t added_capabilities = 0;  // For the server's leg.
  };
  // The stage that it makes sees the packet again.
  using Next = std::function<std::unique_ptr<Login>(const wire::Packet&, wire::Login)>;

  Handshake(SessionState& state, Terms terms, Next next) : state_(state), terms_(terms), next_(std::move(next)) {}

  Step step_client(std::string_view input) override;

 private:
  bool awaits_first_catalog();

  SessionState& state_;
  Terms terms_;
  Next next_;
  policy::Signal catalog_loaded_;  // Null until it has asked.
  cache::Instant catalog_deadline_;
};

}  // namespace cistern::session::mysql
