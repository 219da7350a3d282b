#pragma once

#include <string>
#include <string_view>

#include "pool/pool_access.hpp"
#include "pool/server_transport.hpp"

namespace cistern::session {

using pool::Security;
using pool::TlsDemand;

// What a session can ask of its sockets. The defaults describe two plain TCP connections on one host.
class Transport : public pool::ServerTransport, public pool::PoolAccess {
 public:
  [[nodiscard]] virtual TlsDemand client_tls() const { return TlsDemand::none; }
  [[nodiscard]] virtual Security client_security() const { return {}; }
  // For SCRAM's channel binding. Empty without TLS.
  [[nodiscard]] virtual std::string client_binding() const { return {}; }
  // What is in the outbox goes in clear. `early` are the first bytes of the handshake. Without `--tls-cert`, the
  // certificate is self-signed.
  virtual void secure_client(std::string_view /*early*/) {}
  // Without its port.
  [[nodiscard]] virtual std::string client_host() { return {}; }
  // Whether the client is on Cistern's own host.
  [[nodiscard]] virtual bool client_is_local() const { return true; }
  // Whether the kernel has seen the end of the client's input, however much is still unread.
  [[nodiscard]] virtual bool client_hung_up() const { return false; }
  // Whether Cistern has a client certificate, and has not presented it for this client.
  [[nodiscard]] virtual bool withholds_certificate() const { return false; }

  [[nodiscard]] bool lacks_required_tls() const {
    return client_tls() == TlsDemand::always && !client_security().is_private();
  }
};

}  // namespace cistern::session
