#include "net/server_link.hpp"

#include <utility>

#include "net/tune.hpp"

namespace cistern::net {
namespace {

using policy::Refusal;

constexpr std::chrono::seconds exchange_timeout{10};
constexpr std::chrono::milliseconds idle_in_the_way{100};

}  // namespace

ServerLink::ServerLink(Route& route, std::size_t host) : Stream(route.worker.driver()), route_(route), host_(host) {}

void ServerLink::open(Done done, bool unlimited) {
  if (unlimited) return connect(std::move(done));
  route_.hosts.limiter(host_).enter([self = self<ServerLink>(), done = std::move(done)](
                                        std::shared_ptr<ConnectLimiter::Permit> permit, const Refusal& cause) {
    self->worker().post([self, done, permit = std::move(permit), cause]() mutable {
      self->permit_ = std::move(permit);
      self->permit_ ? self->connect(done) : done(cause);
    });
  });
}

void ServerLink::connect(Done done) {
  state_.opened = route_.context.backend.versions.now();
  state_.opened_at = std::chrono::steady_clock::now();
  worker().dial(route_.hosts.config.host(host_),
                [self = self<ServerLink>(), done = std::move(done)](int descriptor, const std::string& cause) {
                  self->route_.note_time();
                  if (descriptor < 0) {
                    if (self->permit_) std::exchange(self->permit_, nullptr)->unreachable(Refusal::unreachable(cause));
                    return done(Refusal::unreachable(cause));
                  }
                  if (self->permit_) self->permit_->reached();
                  self->adopt({descriptor, !tune(descriptor)});
                  self->enlist();
                  self->run(self->exchanges().open, done);
                });
}

void ServerLink::run(std::function<pool::Task(pool::ServerExchange&)> task, Done done) {
  task_ = std::move(task);
  done_ = std::move(done);
  since_ = route_.context.now;
  exchange_ = std::make_unique<pool::ServerExchange>(
      *this, [this](std::string_view bytes) { output_.append(bytes); }, route_.context.recorder.added());
  exchange_->start(task_(*exchange_));
  advance();
}

void ServerLink::logged_in() {
  at_rest_ = !user_;
  if (permit_) std::exchange(permit_, nullptr)->logged_in();
}

void ServerLink::set_user(std::shared_ptr<User> user) {
  user_ = std::move(user);
  at_rest_ = !user_ && state_.account_state;
  since_ = route_.context.now;
  if (!user_) read();
}

void ServerLink::secure(session::Outbox& clear) {
  const auto identity = withholds_certificate ? tls::Channel::Identity::withheld : tls::Channel::Identity::presented;
  start_tls(std::make_unique<tls::Channel>(*route_.hosts.server_tls.current(), route_.hosts.config.host(host_).host,
                                           identity),
            clear);
}

void ServerLink::move_to(Worker& worker, const std::function<void(std::shared_ptr<ServerLink>)>& done) {
  if (&worker == &route_.worker) return done(self<ServerLink>());
  const auto detached = std::make_shared<DetachedSocket>(pack());
  worker.post([detached, done, &route = worker.route(route_.index), host = host_, connection = std::move(state_),
               pool = std::move(pool), slot = std::move(slot)]() mutable {
    const auto link = std::make_shared<ServerLink>(route, host);
    link->state_ = std::move(connection);
    link->pool = std::move(pool);
    link->slot = std::move(slot);
    if (detached->descriptor >= 0) {
      link->adopt(std::move(*detached));
      link->enlist();
      link->at_rest_ = true;
    }
    done(link);
  });
  close();
}

void ServerLink::tick(cache::Instant now) {
  watch_window(now);
  if (exchange_ && now - since_ > exchange_timeout) return finish(Refusal::unreachable("no answer in time"));
  if (exchange_ || user_ || !pool) return;
  // An idle connection would block DROP DATABASE.
  const bool in_the_way =
      now - since_ > idle_in_the_way && route_.context.backend.versions.is_held(invalidation::all_definitions);
  const bool unwanted = now - since_ > route_.hosts.settings.pool_idle_timeout && route_.hosts.settings.pool_size > 0;
  if ((in_the_way || unwanted || !is_usable()) && pool->remove(*this)) close();
}

void ServerLink::close() {
  const auto alive = shared_from_this();
  // First, since other threads look at a link that is idle.
  if (pool) pool->remove(*this);
  if (is_open() && at_rest_ && !exchange_) {
    session::Outbox goodbye;
    goodbye.append(exchanges().goodbye);
    write(goodbye);
  }
  close_socket();
  slot.reset();
  user_.reset();
  permit_.reset();
  exchange_.reset();
  task_ = nullptr;
  done_ = nullptr;
  if (place_) worker().links().erase(*std::exchange(place_, {}));
}

bool ServerLink::is_past_lifetime() const {
  const config::Settings& settings = route_.hosts.settings;
  return settings.pool_size > 0 && route_.context.now - state_.opened_at > settings.pool_lifetime;
}

bool ServerLink::is_usable() const {
  if (may_be_dead() || is_past_lifetime()) return false;
  return is_open() && state_.is_replica == (host_ != *route_.hosts.config.primary) &&
         route_.context.backend.versions.unstamped_since(invalidation::all_definitions, state_.opened);
}

const pool::Exchanges& ServerLink::exchanges() const { return pool::exchanges_of(route_.hosts.config.engine); }

pool::TlsDemand ServerLink::server_tls() const {
  return declines_tls ? pool::TlsDemand::none : tls_demand(route_.hosts.config.tls, security());
}

bool ServerLink::may_fall_back() const {
  const config::Backend& config = route_.hosts.config;
  return config.engine == Engine::postgres && config.tls.mode == config::Tls::Mode::prefer &&
         config.tls.certificate.empty() && security().tls;
}

void ServerLink::on_bytes(std::string_view bytes) {
  route_.note_time();
  if (const std::shared_ptr<User> user = user_) {
    user->on_server_bytes(bytes);
    // It may have given this link back.
    if (user != user_) user->advance();
  } else if (exchange_) {
    exchange_->receive(bytes);
  } else {
    on_end("it spoke unasked");
  }
}

void ServerLink::on_end(const std::string& cause) {
  route_.note_time();
  at_rest_ = false;
  if (const std::shared_ptr<User> user = user_) {
    close();
    user->on_server_end(cause);
    user->advance();
  } else if (!exchange_) {
    close();
  } else if (!exchange_->done()) {
    finish(exchange_->wants_close
               ? std::nullopt
               : std::optional(Refusal::unreachable(cause.empty() ? "it closed the connection" : cause)));
  }
}

void ServerLink::abandon() {
  if (const std::shared_ptr<User> user = user_) return user->abandon();
  exchange_ ? finish(Refusal::unreachable("Cistern is out of memory")) : close();
}

void ServerLink::advance() {
  if (const std::shared_ptr<User> user = user_) return user->advance();
  if (exchange_) write(output_);
  if (exchange_ && exchange_->done()) {
    std::optional<Refusal> failure;
    try {
      exchange_->finish();
    } catch (const Refusal& refusal) {
      failure = refusal;
    }
    // The end of a TLS session can come in the same read as the last reply.
    if (!failure && input_ended() && !exchange_->wants_close)
      failure = Refusal::unreachable("it closed the connection");
    finish(std::move(failure));
  }
  read();
}

void ServerLink::finish(std::optional<Refusal> refusal) {
  const auto alive = shared_from_this();
  const Done done = std::exchange(done_, nullptr);
  exchange_.reset();
  task_ = nullptr;
  if (refusal) {
    if (permit_ && refusal->kind != Refusal::Kind::permanent && !(may_fall_back() && has_failed_handshake()))
      permit_->unreachable(*refusal);
    close();
  }
  done(std::move(refusal));
}

void ServerLink::enlist() { place_ = worker().links().insert(worker().links().end(), self<ServerLink>()); }

pool::TlsDemand tls_demand(const config::Tls& tls, pool::Security security) {
  if (tls.mode == config::Tls::Mode::disable || security.local) return pool::TlsDemand::none;
  return tls.mode == config::Tls::Mode::prefer ? pool::TlsDemand::if_offered : pool::TlsDemand::always;
}

void monitor_login(Route& route, std::size_t host, const ServerLink::Done& done, bool unlimited) {
  struct MonitorLogin {
    policy::Account account;
    pool::Secret secret;
    pool::ServerInfo server_info;
  };
  const config::Backend& config = route.hosts.config;
  const auto login = std::make_shared<MonitorLogin>(
      MonitorLogin{policy::plain_account(config.engine, config.user.get(), {}), {{config.password.get()}}});
  const auto link = std::make_shared<ServerLink>(route, host);
  const auto finish = [&route, host, link, login, done](std::optional<Refusal> refusal) {
    if (!refusal) link->logged_in();
    link->close();
    // The greeting is of use even if the monitor's login is not.
    pool::Logins* const logins = route.hosts.logins;
    if (logins != nullptr && !login->server_info.version.empty())
      logins->server_info.set(std::make_shared<pool::ServerInfo>(login->server_info));
    route.hosts.limiter(host).monitor_logged_in(login->server_info.max_connect_errors);
    done(login->server_info.version.empty() ? std::move(refusal) : std::nullopt);
  };
  link->open(
      [link, login, finish](std::optional<Refusal> refusal) {
        if (refusal) return finish(std::move(refusal));
        link->run(
            [login](pool::ServerExchange& exchange) {
              return pool::read_server_info(exchange, login->account, login->secret, login->server_info);
            },
            finish);
      },
      unlimited);
}

}  // namespace cistern::net
