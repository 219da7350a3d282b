#include "net/connection.hpp"

#include <utility>

#include "net/own_host.hpp"

namespace cistern::net {
namespace {

using policy::Refusal;
using session::Fault;

constexpr std::chrono::seconds closing_timeout{10};
// How long a client may keep the server waiting for its login while others wait for their turn.
constexpr std::chrono::seconds patience_under_load{3};
// A client can be served from the cache while the server is silent, so it gets the last known greeting after this.
constexpr std::chrono::milliseconds patience_for_greeting{500};

std::uint64_t new_id() {
  static std::atomic<std::uint64_t> last{0};
  return ++last;
}

}  // namespace

template <typename Event>
auto Connection::later(Event event) {
  return [weak = weak_from_this(), event = std::move(event)](auto&&... arguments) {
    const auto self = std::static_pointer_cast<Connection>(weak.lock());
    if (!self || !self->session_) return;
    self->route_.note_time();
    self->guard([&] {
      event(*self, arguments...);
      self->advance();
    });
  };
}

Connection::Connection(Route& route, std::shared_ptr<ClientSlot> slot)
    : Stream(route.worker.driver()), route_(route), id_(new_id()), slot_(std::move(slot)), checkout_(route) {}

void Connection::make_session() {
  place_ = route_.worker.connections().insert(route_.worker.connections().end(), self<Connection>());
  route_.note_time();
  session_ = std::make_unique<session::Session>(route_.context, waker(), *this, route_.hosts.logins);
}

void Connection::start(const policy::RefreshRequest& request, bool yields, policy::OnRefreshed done) {
  on_refreshed_ = std::move(done);
  make_session();
  session_->begin_background(request, yields);
  advance();
}

void Connection::start(int descriptor) {
  adopt({descriptor, !route_.hosts.config.listen.path.empty()});
  make_session();
  slot_ ? session_->begin() : session_->fail(Fault::too_many_clients, "too many clients; see --max-clients");
  advance();
}

void Connection::tick(cache::Instant now) {
  watch_window(now);
  // While it drains, --drain-timeout is the only deadline.
  if (!session_) return now > closing_deadline_ && !route_.worker.is_draining() ? close() : flush_and_close();
  checkout_.tick(now);
  if (!session_) return;
  if (link_ && link_->is_to_former_primary()) {
    std::exchange(link_, nullptr)->close();
    session_->server_closed("another host has become the writable one");
  } else if (link_ && link_->pool && session_->has_lost_client() && link_->may_be_dead()) {
    std::exchange(link_, nullptr)->close();
    session_->server_closed();
  } else if (link_ && session_->silence() > patience_under_load && link_->holds_up_others()) {
    session_->fail(Fault::bad_message, "the login took too long");
  } else if (greeting_deadline_ && now > *greeting_deadline_) {
    end_monitor_login({});
  } else if (!session_->tick() && !route_.worker.is_draining()) {
    return;
  }
  advance();
}

void Connection::close() {
  const auto alive = shared_from_this();
  if (session_) end_session();
  close_socket();
  slot_.reset();
  if (place_) route_.worker.connections().erase(*std::exchange(place_, {}));
}

std::optional<session::Summary> Connection::summary() const {
  if (!session_ || on_refreshed_) return std::nullopt;
  session::Summary summary = session_->summary();
  summary.id = id_;
  summary.address = peer_name();
  return summary;
}

void Connection::kill() {
  route_.note_time();
  session_->kill();
  advance();
}

void Connection::on_bytes(std::string_view bytes) {
  route_.note_time();
  if (session_) session_->client_sent(bytes);
}

void Connection::on_end(const std::string& cause) {
  route_.note_time();
  client_ended_ = true;
  if (session_) cause.empty() ? session_->client_ended() : session_->client_lost();
}

void Connection::advance() {
  while (session_ && !session_->over()) {
    session::Session& session = *session_;
    const bool held_back = session.to_client().full() || session.to_server().full();
    if (is_open() && !write(session.to_client())) session.client_lost();
    // The server may have said why it closed, so let the read report it.
    if (link_ && !link_->write(session.to_server())) session.to_server().clear();
    if (!held_back || session.to_client().full() || session.to_server().full()) break;
    route_.note_time();
    session.resume();
  }
  if (session_ && route_.worker.is_draining() && can_be_dismissed())
    session_->fail(Fault::shutting_down, "shutting down");
  if (session_ && session_->over()) end_session();
  if (!session_) return flush_and_close();

  if (session_->wants_server() && !std::exchange(dialled_, true)) dial_server(false);
  read();
  if (!link_) return;
  if (dialled_ && session_->logged_in()) link_->logged_in();
  if (session_->wants_server_shutdown() && session_->to_server().empty()) {
    link_->state().reusable = false;
    link_->end_output();
  }
  link_->read();
}

bool Connection::can_be_dismissed() {
  if (on_refreshed_) return true;
  // A request to cancel a query never logs in, and needs a moment.
  if (!session_->logged_in()) return route_.context.now - session_->summary().connected > std::chrono::seconds(1);
  return session_->is_between_transactions() && session_->to_client().empty();
}

void Connection::on_server_bytes(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (!startup_.empty()) {
    // pg_hba.conf has no line for it.
    if (bytes.starts_with('E') && bytes.find("\0C28000\0"sv) != std::string_view::npos) return fall_back();
    std::string().swap(startup_);
  }
  session_->server_sent(bytes);
}

void Connection::fall_back() {
  std::exchange(link_, nullptr)->close();
  session::Outbox again;
  again.append(std::exchange(startup_, {}));
  session_->to_server() = std::move(again);
  dial_server(true);
}

void Connection::on_server_end(const std::string& cause) {
  if (!startup_.empty() && link_->has_failed_handshake()) return fall_back();
  link_.reset();
  session_->server_closed(cause);
}

pool::TlsDemand Connection::client_tls() const {
  if (route_.hosts.client_tls == nullptr) return pool::TlsDemand::none;
  return route_.hosts.settings.require_tls ? pool::TlsDemand::always : pool::TlsDemand::if_offered;
}

void Connection::secure_client(std::string_view early) {
  const auto* const given = route_.hosts.client_tls;
  const std::shared_ptr<const tls::Context> context = given != nullptr ? given->current() : tls::Context::self_signed();
  start_tls(std::make_unique<tls::Channel>(*context), session_->to_client(), early);
}

std::string Connection::client_host() {
  const std::string peer = peer_name();
  return peer.substr(0, peer.rfind(':'));
}

bool Connection::client_is_local() const { return peer_is_on_own_host(state.descriptor); }

bool Connection::withholds_certificate() const {
  return link_ && link_->withholds_certificate && link_->security().tls;
}

pool::PooledConnection* Connection::check_out(const pool::CheckoutRequest& request) {
  if (std::shared_ptr<ServerLink> link = checkout_.take_ready(request)) {
    use(std::move(link));
    return &link_->state();
  }
  checkout_.begin(request, later([](Connection& self, const std::shared_ptr<ServerLink>& link, const Refusal& refusal) {
                    if (!link) return self.session_->checkout_refused(refusal);
                    self.use(link);
                    self.session_->checked_out(link->state());
                  }));
  return nullptr;
}

void Connection::give_back() {
  const std::shared_ptr<ServerLink> link = std::exchange(link_, nullptr);
  link->set_user(nullptr);
  link->pool->give_back(link);
}

void Connection::interrupt(const pool::CheckoutRequest& request) {
  cancel_on(route_, *link_, request, later([](Connection& self) { self.session_->interrupted(); }));
}

void Connection::run_in_background(const policy::RefreshRequest& request, const policy::OnRefreshed& done) {
  route_.worker.run_in_background(route_.index, request, false, done);
}

void Connection::read_server_info() {
  const bool has_fallback = route_.hosts.logins->server_info.get() != nullptr;
  greeting_deadline_ = has_fallback ? route_.context.now + patience_for_greeting : cache::Instant::max();
  net::monitor_login(
      route_, *route_.hosts.config.primary,
      later([](Connection& self, const std::optional<Refusal>& refusal) { self.end_monitor_login(refusal); }), false);
}

void Connection::end_monitor_login(const std::optional<Refusal>& refusal) {
  if (!std::exchange(greeting_deadline_, {})) return;
  refusal && !route_.hosts.logins->server_info.get() ? session_->end_with(*refusal) : session_->server_info_read();
}

cache::Waker Connection::waker() {
  return
      [&worker = route_.worker, wake = later([](Connection& self) { self.session_->resume(); })] { worker.post(wake); };
}

void Connection::use(std::shared_ptr<ServerLink> link) {
  link_ = std::move(link);
  link_->set_user(self<Connection>());
}

void Connection::dial_server(bool declines_tls) {
  const auto link = std::make_shared<ServerLink>(route_, *route_.hosts.config.primary);
  link->declines_tls = declines_tls;
  link->withholds_certificate = !route_.hosts.config.tls.certificate.empty() && !client_is_local();
  link->open([link, go_on = later([link](Connection& self, const std::optional<Refusal>& refusal) {
                      if (refusal) return self.session_->end_with(*refusal);
                      if (link->may_fall_back()) self.startup_ = self.session_->to_server().front();
                      self.use(link);
                    }),
              self = self<Connection>()](const std::optional<Refusal>& refusal) {
    self->session_ ? go_on(refusal) : link->close();
  });
}

void Connection::end_session() {
  if (on_refreshed_) std::exchange(on_refreshed_, nullptr)(session_->refresh_result());
  // Nothing follows a goodbye but TLS's own, so there is no need to wait for the end of the input.
  client_ended_ |= session_->said_goodbye() && !security().tls;
  unsent_ = std::move(session_->to_client());
  closing_deadline_ = route_.context.now + closing_timeout;
  session_.reset();
  if (!route_.worker.is_draining()) slot_.reset();  // Or the process could end before the last reply is out.
  checkout_.stop();
  if (link_) std::exchange(link_, nullptr)->close();
}

void Connection::flush_and_close() {
  const std::size_t owed = unsent_.size();
  if (!is_open() || !write(unsent_)) return close();
  if (unsent_.size() < owed) closing_deadline_ = route_.context.now + closing_timeout;
  if (unsent_.empty() && flush() && (client_ended_ || (route_.worker.is_draining() && is_delivered()))) return close();
  // Closing with input unread would reset the connection, and the client might never see the error.
  if (unsent_.empty()) end_output();
  read();
}

}  // namespace cistern::net
