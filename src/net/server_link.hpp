#pragma once

#include <list>
#include <optional>

#include "net/stream.hpp"
#include "net/worker.hpp"
#include "pool/exchanges.hpp"

namespace cistern::net {

// A connection to a server. Its bytes go to an exchange of Cistern's own, or to a client, or it is idle in a pool.
class ServerLink final : public Stream, public pool::ServerTransport {
 public:
  class User {
   public:
    [[nodiscard]] virtual bool wants_server_bytes() const = 0;
    virtual void on_server_bytes(std::string_view bytes) = 0;
    virtual void on_server_end(const std::string& cause) = 0;
    virtual void advance() = 0;
    virtual void abandon() = 0;

   protected:
    ~User() = default;
  };
  using Done = std::function<void(std::optional<policy::Refusal>)>;

  ServerLink(Route& route, std::size_t host);

  // Connects when the host's limiter allows. A link that fails at this, or at an exchange, is closed.
  void open(Done done, bool unlimited = false);
  // `task` is kept until it has ended, and with it all that it has captured.
  void run(std::function<pool::Task(pool::ServerExchange&)> task, Done done);
  void logged_in();
  // Null for none.
  void set_user(std::shared_ptr<User> user);
  void secure(session::Outbox& clear);
  // Calls `done` on that thread, with a link that takes this one's place.
  void move_to(Worker& worker, const std::function<void(std::shared_ptr<ServerLink>)>& done);
  void tick(cache::Instant now);
  void close();

  // Whether a new login now would give the same, and it is not too old.
  [[nodiscard]] bool is_usable() const;
  [[nodiscard]] bool is_past_lifetime() const;
  [[nodiscard]] bool can_restore(const policy::Settings* wanted) const {
    return exchanges().can_restore(state_, wanted);
  }
  [[nodiscard]] bool is_to_former_primary() const {
    return !state_.is_replica &&
           (host_ != *route_.hosts.config.primary || state_.opened < route_.hosts.moved_at.load());
  }
  [[nodiscard]] bool may_be_dead() const { return !state_.is_replica && state_.opened < route_.hosts.silent_at.load(); }
  // As libpq under `prefer`: whether a login that fails over this TLS link is to be tried without.
  [[nodiscard]] bool may_fall_back() const;
  [[nodiscard]] bool holds_up_others() const { return permit_ && route_.hosts.limiter(host_).has_queue(); }
  [[nodiscard]] Worker& worker() const { return route_.worker; }
  [[nodiscard]] std::size_t host() const { return host_; }
  [[nodiscard]] const pool::Exchanges& exchanges() const;
  [[nodiscard]] const pool::PooledConnection& state() const { return state_; }
  pool::PooledConnection& state() { return state_; }

  [[nodiscard]] pool::TlsDemand server_tls() const override;
  [[nodiscard]] pool::Security server_security() const override { return security(); }
  [[nodiscard]] std::string server_binding() const override { return binding(); }
  void secure_server() override { secure(output_); }

  std::shared_ptr<Pool> pool;
  std::shared_ptr<Pool::Slot> slot;
  bool declines_tls = false;
  bool withholds_certificate = false;  // It carries the login of a client that must not pass for Cistern.

 private:
  [[nodiscard]] bool wants_bytes() const override { return !user_ || user_->wants_server_bytes(); }
  void on_bytes(std::string_view bytes) override;
  void on_end(const std::string& cause) override;
  void advance() override;
  void abandon() override;
  void connect(Done done);
  void finish(std::optional<policy::Refusal> refusal);
  void enlist();

  Route& route_;
  std::size_t host_;
  pool::PooledConnection state_;
  std::shared_ptr<ConnectLimiter::Permit> permit_;
  std::shared_ptr<User> user_;
  std::function<pool::Task(pool::ServerExchange&)> task_;
  std::unique_ptr<pool::ServerExchange> exchange_;
  session::Outbox output_;  // The exchange's.
  Done done_;
  bool at_rest_ = false;  // Logged in, and no client has left it in the middle of something.
  cache::Instant since_;  // The exchange began, or it fell idle.
  std::optional<std::list<std::shared_ptr<ServerLink>>::iterator> place_;
};

pool::TlsDemand tls_demand(const config::Tls& tls, pool::Security security);

// Has the monitor log in to a MySQL server, which clears its count of this host's failed handshakes.
void monitor_login(Route& route, std::size_t host, const ServerLink::Done& done, bool unlimited);

}  // namespace cistern::net
