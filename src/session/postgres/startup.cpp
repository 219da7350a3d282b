#include "session/postgres/startup.hpp"

namespace cistern::session::postgres {

Step Startup::step_client(std::string_view input) {
  // No startup packet is so long that it begins like a TLS handshake.
  if (input.starts_with('\x16') && encryption_requests_ == 0) return on_direct_tls(input);
  protocol::Reader reader(input);
  const std::size_t size = reader.big_endian(4);
  if (!reader.ok()) return needs_bytes;
  if (size < 8 || size > wire::max_startup_size) return context_.reject("the startup packet has an invalid length");
  if (input.size() < size) return needs_bytes;
  const std::string_view packet = input.substr(0, size);
  const std::optional<wire::Startup> startup = wire::decode_startup(packet);
  if (!startup) return context_.reject("the startup packet is malformed");

  switch (startup->kind) {
    case wire::Startup::Kind::unsupported_version:
      return context_.reject("only version 3 of the protocol is supported");
    case wire::Startup::Kind::tls:
    case wire::Startup::Kind::gss: return on_encryption_request(startup->kind, size, input);
    case wire::Startup::Kind::cancel: {
      context_.fault_reports = SessionContext::FaultReports::none;
      context_.worker.backend.waiters.cancel(startup->cancel_key);
      std::unique_ptr<Login> next = server_.start_cancel(*startup, packet);
      if (!next) return goodbye;
      finish(std::move(next));
      return {size};
    }
    case wire::Startup::Kind::login: break;
  }
  if (context_.transport.lacks_required_tls())
    return context_.fail(Fault::not_allowed, "TLS is required; connect with sslmode=require");
  std::unique_ptr<Login> next = server_.start_login(*startup, packet);
  if (!next) return stalled;
  finish(std::move(next));
  return {size};
}

Step Startup::on_direct_tls(std::string_view input) {
  if (context_.transport.client_tls() == TlsDemand::none)
    return context_.reject("the client began with TLS; give Cistern --tls-cert");
  ++encryption_requests_;
  context_.transport.secure_client(input);
  return {input.size()};
}

Step Startup::on_encryption_request(wire::Startup::Kind kind, std::size_t size, std::string_view input) {
  Transport& transport = context_.transport;
  if (++encryption_requests_ > 2 || transport.client_security().tls)
    return context_.reject("the client asked for encryption again");
  const bool agreed = kind == wire::Startup::Kind::tls && transport.client_tls() != TlsDemand::none;
  if (agreed && input.size() > size) return context_.reject("the client sent data ahead of the TLS handshake");
  context_.to_client.append(agreed ? "S" : "N");
  if (agreed) transport.secure_client({});
  return {size};
}

std::variant<wire::Message, Step> read_login_answer(SessionContext& context, Server& server, std::string_view input,
                                                    bool is_due) {
  constexpr std::size_t max_login_message = std::size_t{64} << 10U;
  const std::optional<wire::Message> message = wire::peek(input);
  if (!message) return needs_bytes;
  const bool is_answer = message->type == 'p';
  if (!is_well_framed(context, *message, is_answer ? max_login_message : size_limit(message->type))) return stalled;
  if (is_answer && message->complete()) return *message;
  if (is_answer) return needs_bytes;
  if (message->type == 'X') {
    server.say_goodbye();
    return goodbye;
  }
  // A client may send its first query ahead.
  return is_due ? context.reject("the client did not finish its login") : stalled;
}

}  // namespace cistern::session::postgres
