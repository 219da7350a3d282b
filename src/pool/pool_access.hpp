#pragma once

#include "policy/refresh.hpp"
#include "pool/pooled_connection.hpp"

namespace cistern::pool {

// What a session with a checked login asks of the code that owns the sockets. The defaults describe a pool that never
// answers.
class PoolAccess {
 public:
  PoolAccess() = default;
  PoolAccess(const PoolAccess&) = delete;
  PoolAccess& operator=(const PoolAccess&) = delete;
  virtual ~PoolAccess() = default;

  // If it gives null, `Session::checked_out` or `Session::checkout_refused` follows.
  virtual PooledConnection* check_out(const CheckoutRequest& /*request*/) { return nullptr; }
  // Neither follows after this.
  virtual void abandon_checkout() {}
  // Whether `check_out` is waiting for another client to finish.
  [[nodiscard]] virtual bool is_queued() const { return false; }
  virtual void give_back() {}
  // Whether nobody is waiting for the connection. If so, the session is woken when somebody does.
  virtual bool may_linger() { return false; }
  // Whether a client is waiting for one of this pool's connections.
  [[nodiscard]] virtual bool is_wanted() const { return false; }
  // Why the client keeps its connection outside a transaction. Empty once it no longer does.
  virtual void set_pinned(std::string_view /*reason*/) {}
  // Cancels what the connection is running. `Session::interrupted` follows.
  virtual void interrupt(const CheckoutRequest& /*request*/) {}

  // Whether the last attempt to connect failed, and it is too soon for the next.
  [[nodiscard]] virtual bool server_is_down() const { return false; }
  // `done` is called on this thread.
  virtual void run_in_background(const policy::RefreshRequest& /*request*/, const policy::OnRefreshed& /*done*/) {}
  // Has the monitor log in, for MySQL's greeting. `Session::server_info_read` follows, unless none is known and that
  // login fails.
  virtual void read_server_info() {}
};

}  // namespace cistern::pool
