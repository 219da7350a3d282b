#pragma once

#include <string>
#include <string_view>

#include "session/background.hpp"
#include "session/line.hpp"

namespace cistern::session {

// What a session can ask of its sockets. As it stands, it is two plain TCP connections.
class Transport {
 public:
  struct Security {
    bool tls = false;
    bool local = false;  // A Unix socket.

    [[nodiscard]] bool is_private() const { return tls || local; }
  };
  enum class Demand : std::uint8_t { none, if_offered, always };

  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  [[nodiscard]] virtual Demand client_tls() const { return Demand::none; }
  [[nodiscard]] virtual Demand server_tls() const { return Demand::none; }
  [[nodiscard]] virtual Security client_security() const { return {}; }
  [[nodiscard]] virtual Security server_security() const { return {}; }
  // For SCRAM's channel binding. Empty without TLS.
  [[nodiscard]] virtual std::string client_binding() const { return {}; }
  [[nodiscard]] virtual std::string server_binding() const { return {}; }
  // What is in the outbox goes in clear. `early` are the first bytes of the handshake. Without `--tls-cert`, the
  // certificate is self-signed.
  virtual void secure_client(std::string_view /*early*/) {}
  virtual void secure_server() {}
  // Without its port.
  [[nodiscard]] virtual std::string client_host() { return {}; }
  // Whether the client is on Cistern's own host.
  [[nodiscard]] virtual bool client_is_local() const { return true; }
  // Whether the kernel has seen the end of the client's input, however much is still unread.
  [[nodiscard]] virtual bool client_hung_up() const { return false; }
  // Whether Cistern has a client certificate, and has not presented it for this client.
  [[nodiscard]] virtual bool withholds_certificate() const { return false; }

  // The rest is for `--users`. If `borrow` gives null, `Session::lend` or `Session::refuse` follows.
  virtual Line* borrow(const Want& /*want*/) { return nullptr; }
  // Whether `borrow` is waiting for another client to finish.
  [[nodiscard]] virtual bool is_queued() const { return false; }
  virtual void give_back() {}
  // Whether nobody is waiting for the line. If so, the session is woken when somebody does.
  virtual bool may_linger() { return false; }
  // Cancels what the line is running. `Session::interrupted` follows.
  virtual void interrupt(const Want& /*want*/) {}
  // Whether the last attempt to connect failed, and it is too soon for the next.
  [[nodiscard]] virtual bool server_is_down() const { return false; }
  // `done` is called on this thread.
  virtual void run_in_background(const Recipe& /*recipe*/, const OnEnding& /*done*/) {}
  // Has the monitor log in, for MySQL's greeting. `Session::knocked` follows, unless none is known and that fails.
  virtual void knock() {}
};

}  // namespace cistern::session
