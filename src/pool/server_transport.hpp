#pragma once

#include <cstdint>
#include <string>

namespace cistern::pool {

struct Security {
  bool tls = false;
  bool local = false;  // A Unix socket.

  [[nodiscard]] bool is_private() const { return tls || local; }
};

enum class TlsDemand : std::uint8_t { none, if_offered, always };

// What a login needs to know of its socket to the server. The defaults describe plain TCP.
class ServerTransport {
 public:
  ServerTransport() = default;
  ServerTransport(const ServerTransport&) = delete;
  ServerTransport& operator=(const ServerTransport&) = delete;
  virtual ~ServerTransport() = default;

  [[nodiscard]] virtual TlsDemand server_tls() const { return TlsDemand::none; }
  [[nodiscard]] virtual Security server_security() const { return {}; }
  // For SCRAM's channel binding. Empty without TLS.
  [[nodiscard]] virtual std::string server_binding() const { return {}; }
  // Starts TLS. What has been sent so far goes in clear.
  virtual void secure_server() {}
};

}  // namespace cistern::pool
