#include "session/postgres/authentication_relay.hpp"

#include "protocol/postgres/messages.hpp"
#include "rules/mistake.hpp"
#include "session/lent_identity.hpp"

namespace cistern::session::postgres {
namespace {

namespace wire = protocol::postgres;
using wire::Authentication;

constexpr std::string_view bound_mechanism{"SCRAM-SHA-256-PLUS\0", 19};
constexpr std::string_view password_request{"R\0\0\0\x08\0\0\0\3", 9};

}  // namespace

AuthenticationRelay::Output AuthenticationRelay::server_asked(std::string_view request) {
  if (stage_ == Stage::awaits_password || stage_ == Stage::own_scram) return continue_scram(request);
  protocol::Reader reader(request);
  const auto kind = static_cast<Authentication>(reader.big_endian(4));
  if (kind == Authentication::sasl) return offer_mechanisms(request);
  if (kind == Authentication::accepted && stage_ == Stage::unasked && !transport_.client_is_local())
    return {.refusal = lent_identity_refusal(user_)};
  const bool is_last = kind == Authentication::accepted || kind == Authentication::signature;
  stage_ = is_last ? Stage::awaits_server : Stage::awaits_answer;
  return {.to_client = wire::encode('R', request)};
}

AuthenticationRelay::Output AuthenticationRelay::client_answered(std::string_view answer) {
  if (!awaits_client()) return {.refusal = policy::Refusal{"08P01", 0, "Cistern: the client sent a password unasked"}};
  if (stage_ == Stage::awaits_answer) {
    stage_ = Stage::awaits_server;
    return {.to_server = wire::encode('p', answer)};
  }
  const std::string password(protocol::Reader(answer).c_string());
  if (password.empty())
    return {.refusal = policy::Refusal{"28P01", 0, "password authentication failed for user " + rules::quote(user_)}};
  stage_ = Stage::own_scram;
  scram_.emplace(wire::ScramClient::Keys{password}, wire::make_nonce(), transport_.server_binding());
  return {.to_server = wire::encode('p', scram_->start(mechanisms_))};
}

AuthenticationRelay::Output AuthenticationRelay::offer_mechanisms(std::string_view request) {
  std::string offer(request);
  stage_ = Stage::awaits_answer;
  if (const std::size_t bound = offer.find(bound_mechanism); bound != std::string::npos) {
    if (!transport_.client_security().tls) {
      // A client without TLS refuses a server that offers this.
      offer.erase(bound, bound_mechanism.size());
    } else if (transport_.client_binding() != transport_.server_binding()) {
      stage_ = Stage::awaits_password;
      mechanisms_ = offer;
      return {.to_client = std::string(password_request)};
    }
  }
  return {.to_client = wire::encode('R', offer)};
}

AuthenticationRelay::Output AuthenticationRelay::continue_scram(std::string_view request) {
  protocol::Reader reader(request);
  const auto kind = static_cast<Authentication>(reader.big_endian(4));
  if (scram_ && kind == Authentication::challenge) {
    if (const auto proof = scram_->answer(reader.rest())) return {.to_server = wire::encode('p', *proof)};
  } else if (scram_ && kind == Authentication::signature && scram_->trusts(reader.rest())) {
    scram_.reset();
    stage_ = Stage::awaits_server;
    return {};
  }
  return {.refusal = policy::Refusal::of_login("the database did not prove that it knows the password")};
}

}  // namespace cistern::session::postgres
