#include "session/mysql/handshake.hpp"

namespace cistern::session::mysql {

std::variant<wire::Packet, Step> read_login_packet(SessionContext& context, std::string_view input) {
  constexpr std::size_t max_login_packet = std::size_t{128} << 10U;
  const std::optional<wire::Packet> packet = wire::peek(input);
  if (packet && packet->size > max_login_packet) return context.reject("a login packet is too large");
  if (!packet || !packet->complete()) return needs_bytes;
  return *packet;
}

Step Handshake::step_client(std::string_view input) {
  SessionContext& context = state_.context;
  if (const auto head = wire::peek(input)) state_.channel.next_sequence = head->sequence + 1;
  const auto read = read_login_packet(context, input);
  if (const Step* const step = std::get_if<Step>(&read)) return *step;
  const auto& packet = std::get<wire::Packet>(read);

  const bool secured = context.transport.client_security().tls;
  std::optional<wire::Login> login =
      wire::restrict_login(packet.payload(), state_.channel.capabilities, terms_.added_capabilities);
  if (!login || packet.sequence != (secured ? 2 : 1))
    return context.reject("the login packet is malformed, or older than protocol 4.1");
  if (login->asks_for_tls) {
    if (secured || !terms_.offers_tls)
      return context.reject("TLS is not offered; connect without it, or start Cistern with --tls-cert");
    // The client does not wait for an answer, so all that follows is part of its handshake.
    context.transport.secure_client(input.substr(packet.size));
    return {input.size()};
  }
  if (context.transport.lacks_required_tls())
    return context.end_with({"HY000", 3159, "Cistern: TLS is required; connect with ssl-mode=REQUIRED"});
  if (awaits_first_catalog()) return stalled;
  std::unique_ptr<Login> next = next_(packet, std::move(*login));
  if (!next) return context.reject("the login packet is malformed");
  finish(std::move(next));
  return stalled;
}

// A login from before the first catalog has privileges that Cistern cannot date, and would share no entry.
bool Handshake::awaits_first_catalog() {
  const policy::WorkerContext& worker = state_.context.worker;
  if (catalog_loaded_) return !catalog_loaded_->load() && worker.now < catalog_deadline_;
  catalog::Source& catalog = worker.backend.catalog;
  if (catalog.watch({})->generation() > 0) return false;
  catalog_loaded_ = std::make_shared<std::atomic<bool>>(false);
  catalog_deadline_ = worker.now + policy::first_catalog_wait;
  return catalog.await_load({}, [loaded = catalog_loaded_, wake = state_.context.waker] {
    *loaded = true;
    wake();
  });
}

}  // namespace cistern::session::mysql
