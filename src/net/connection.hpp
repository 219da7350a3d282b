// A client's socket, and the link that its session uses. It moves bytes as the session asks, and decides nothing.
#pragma once

#include <list>
#include <memory>

#include "net/checkout.hpp"
#include "session/session.hpp"

namespace cistern::net {

class Connection final : public Stream, public session::Transport, public ServerLink::User {
 public:
  Connection(Route& route, std::shared_ptr<ClientSlot> slot);

  void start(int descriptor);
  // For work that has no client.
  void start(const policy::RefreshRequest& request, bool yields, policy::OnRefreshed done);
  void tick(cache::Instant now);
  void close();
  // Absent unless it has a client.
  [[nodiscard]] std::optional<session::Summary> summary() const;
  void kill();

 private:
  // The client's stream.
  [[nodiscard]] bool wants_bytes() const override {
    return session_ ? session_->wants_client_bytes() : unsent_.empty();
  }
  void on_bytes(std::string_view bytes) override;
  void on_end(const std::string& cause) override;
  void advance() override;
  void abandon() override { close(); }

  // The server's.
  [[nodiscard]] bool wants_server_bytes() const override { return session_->wants_server_bytes(); }
  void on_server_bytes(std::string_view bytes) override;
  void on_server_end(const std::string& cause) override;

  // What the session asks for.
  [[nodiscard]] pool::TlsDemand client_tls() const override;
  [[nodiscard]] pool::TlsDemand server_tls() const override {
    return link_ ? link_->server_tls() : pool::TlsDemand::none;
  }
  [[nodiscard]] pool::Security client_security() const override { return security(); }
  [[nodiscard]] pool::Security server_security() const override { return link_ ? link_->security() : pool::Security(); }
  [[nodiscard]] std::string client_binding() const override { return binding(); }
  [[nodiscard]] std::string server_binding() const override { return link_ ? link_->binding() : std::string(); }
  void secure_client(std::string_view early) override;
  void secure_server() override { link_->secure(session_->to_server()); }
  [[nodiscard]] std::string client_host() override;
  [[nodiscard]] bool client_is_local() const override;
  [[nodiscard]] bool client_hung_up() const override { return peer_hung_up(); }
  [[nodiscard]] bool withholds_certificate() const override;
  pool::PooledConnection* check_out(const pool::CheckoutRequest& request) override;
  [[nodiscard]] bool is_queued() const override { return checkout_.is_queued(); }
  void abandon_checkout() override { checkout_.abandon(); }
  void give_back() override;
  bool may_linger() override { return !link_->is_past_lifetime() && link_->pool->may_linger(*link_, waker()); }
  [[nodiscard]] bool is_wanted() const override { return link_ && link_->pool->usage().waiting > 0; }
  void set_pinned(std::string_view reason) override { link_->pool->set_pinned(*link_, reason); }
  void interrupt(const pool::CheckoutRequest& request) override;
  [[nodiscard]] bool server_is_down() const override {
    return route_.hosts.limiter(*route_.hosts.config.primary).is_backing_off();
  }
  void run_in_background(const policy::RefreshRequest& request, const policy::OnRefreshed& done) override;
  void read_server_info() override;

  // Gives a function that does nothing once the session is over, and else runs `event` and moves bytes.
  template <typename Event>
  auto later(Event event);
  cache::Waker waker();
  void make_session();
  void use(std::shared_ptr<ServerLink> link);
  void dial_server(bool declines_tls);
  void fall_back();
  void end_monitor_login(const std::optional<policy::Refusal>& refusal);
  bool can_be_dismissed();
  void end_session();
  void flush_and_close();

  Route& route_;
  const std::uint64_t id_;
  std::shared_ptr<ClientSlot> slot_;
  std::shared_ptr<ServerLink> link_;
  Checkout checkout_;
  policy::OnRefreshed on_refreshed_;
  std::string startup_;  // Of a relayed login, while it may have to be sent again without TLS.
  bool dialled_ = false;
  bool client_ended_ = false;
  std::unique_ptr<session::Session> session_;  // Null once it is over.
  session::Outbox unsent_;                     // What had not reached the client when the session ended.
  cache::Instant closing_deadline_;
  std::optional<cache::Instant> greeting_deadline_;
  std::optional<std::list<std::shared_ptr<Connection>>::iterator> place_;
};

}  // namespace cistern::net
