#include "net/server_link.hpp"

#include <utility>

namespace cistern::net {
namespace {

using session::Refusal;

constexpr std::chrono::seconds errand_timeout{10};
constexpr std::chrono::seconds longest_idle{60};
constexpr std::chrono::milliseconds idle_in_the_way{100};

}  // namespace

ServerLink::ServerLink(Route& route, std::size_t host) : Stream(route.worker.driver()), route_(route), host_(host) {}

void ServerLink::open(Done done, bool past_the_gate) {
  if (past_the_gate) return connect(std::move(done));
  route_.hosts.gate(host_).enter(
      [self = self<ServerLink>(), done = std::move(done)](std::shared_ptr<Gate::Pass> pass, const Refusal& cause) {
        self->worker().post([self, done, pass = std::move(pass), cause]() mutable {
          self->pass_ = std::move(pass);
          self->pass_ ? self->connect(done) : done(cause);
        });
      });
}

void ServerLink::connect(Done done) {
  line_.opened = route_.desk.backend.versions.now();
  worker().dial(route_.hosts.config.host(host_),
                [self = self<ServerLink>(), done = std::move(done)](int descriptor, const std::string& cause) {
                  self->route_.note_time();
                  if (descriptor < 0) {
                    if (self->pass_) std::exchange(self->pass_, nullptr)->unreachable(Refusal::unreachable(cause));
                    return done(Refusal::unreachable(cause));
                  }
                  if (self->pass_) self->pass_->reached();
                  self->adopt(descriptor);
                  self->enlist();
                  self->run(self->errands().open, done);
                });
}

void ServerLink::run(std::function<session::Task(session::Talk&)> errand, Done done) {
  errand_ = std::move(errand);
  done_ = std::move(done);
  since_ = route_.desk.now;
  talk_ = std::make_unique<session::Talk>(*this);
  talk_->start(errand_(*talk_));
  advance();
}

void ServerLink::logged_in() {
  at_rest_ = !user_;
  if (pass_) std::exchange(pass_, nullptr)->logged_in();
}

void ServerLink::set_user(std::shared_ptr<User> user) {
  user_ = std::move(user);
  at_rest_ = !user_ && line_.profile;
  since_ = route_.desk.now;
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
  const auto parcel = std::make_shared<Parcel>(pack());
  worker.post([parcel, done, &route = worker.route(route_.index), host = host_, line = std::move(line_),
               pool = std::move(pool), slot = std::move(slot)]() mutable {
    const auto link = std::make_shared<ServerLink>(route, host);
    link->line_ = std::move(line);
    link->pool = std::move(pool);
    link->slot = std::move(slot);
    if (parcel->descriptor >= 0) {
      link->unpack(std::move(*parcel));
      link->enlist();
      link->at_rest_ = true;
    }
    done(link);
  });
  close();
}

void ServerLink::tick(cache::Instant now) {
  if (talk_ && now - since_ > errand_timeout) return finish(Refusal::unreachable("no answer in time"));
  if (talk_ || user_ || !pool) return;
  // An idle connection would block DROP DATABASE.
  const bool in_the_way =
      now - since_ > idle_in_the_way && route_.desk.backend.versions.is_held(cache::all_definitions);
  const bool unwanted = now - since_ > longest_idle && route_.hosts.settings.pool_size > 0;
  if ((in_the_way || unwanted || !is_usable()) && pool->remove(*this)) close();
}

void ServerLink::close() {
  const auto alive = shared_from_this();
  // First, since other threads look at a link that is idle.
  if (pool) pool->remove(*this);
  if (is_open() && at_rest_ && !talk_) {
    session::Outbox goodbye;
    goodbye.append(errands().goodbye);
    write(goodbye);
  }
  close_socket();
  slot.reset();
  user_.reset();
  pass_.reset();
  talk_.reset();
  errand_ = nullptr;
  done_ = nullptr;
  if (place_) worker().links().erase(*std::exchange(place_, {}));
}

bool ServerLink::is_usable() const {
  return is_open() && line_.is_replica == (host_ != *route_.hosts.config.primary) &&
         route_.desk.backend.versions.unstamped_since(cache::all_definitions, line_.opened);
}

const session::Errands& ServerLink::errands() const {
  return route_.hosts.config.engine == Engine::postgres ? session::postgres_errands : session::mysql_errands;
}

session::Transport::Demand ServerLink::server_tls() const {
  const config::Tls::Mode mode = route_.hosts.config.tls.mode;
  if (mode == config::Tls::Mode::disable || security().local) return Demand::none;
  return mode == config::Tls::Mode::prefer ? Demand::if_offered : Demand::always;
}

void ServerLink::on_bytes(std::string_view bytes) {
  route_.note_time();
  if (const std::shared_ptr<User> user = user_) {
    user->on_server_bytes(bytes);
    // It may have given this link back.
    if (user != user_) user->advance();
  } else if (talk_) {
    talk_->receive(bytes);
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
  } else if (!talk_) {
    close();
  } else if (!talk_->done()) {
    finish(talk_->wants_close
               ? std::nullopt
               : std::optional(Refusal::unreachable(cause.empty() ? "it closed the connection" : cause)));
  }
}

void ServerLink::advance() {
  if (const std::shared_ptr<User> user = user_) return user->advance();
  if (talk_) write(talk_->out);
  if (talk_ && talk_->done()) {
    std::optional<Refusal> failure;
    try {
      talk_->finish();
    } catch (const Refusal& refusal) {
      failure = refusal;
    }
    // The end of a TLS session can come in the same read as the last reply.
    if (!failure && input_ended() && !talk_->wants_close) failure = Refusal::unreachable("it closed the connection");
    finish(std::move(failure));
  }
  read();
}

void ServerLink::finish(std::optional<Refusal> refusal) {
  const auto alive = shared_from_this();
  const Done done = std::exchange(done_, nullptr);
  talk_.reset();
  errand_ = nullptr;
  if (refusal) {
    if (pass_ && !refusal->lasting) pass_->unreachable(*refusal);
    close();
  }
  done(std::move(refusal));
}

void ServerLink::enlist() { place_ = worker().links().insert(worker().links().end(), self<ServerLink>()); }

void knock(Route& route, std::size_t host, const ServerLink::Done& done, bool past_the_gate) {
  struct Visit {
    session::Account account;
    session::Secret secret;
    session::Doorplate doorplate;
  };
  constexpr std::uint8_t utf8mb4 = 45;
  const config::Backend& config = route.hosts.config;
  const auto visit = std::make_shared<Visit>(
      Visit{{.user = config.user.get(), .capabilities = 1, .collation = utf8mb4}, {{config.password.get()}}});
  const auto link = std::make_shared<ServerLink>(route, host);
  const auto finish = [&route, host, link, visit, done](std::optional<Refusal> refusal) {
    if (!refusal) link->logged_in();
    link->close();
    // The greeting is of use even if the monitor's login is not.
    session::Logins* const logins = route.desk.backend.logins;
    if (logins != nullptr && !visit->doorplate.version.empty())
      logins->doorplate.set(std::make_shared<session::Doorplate>(visit->doorplate));
    route.hosts.gate(host).knocked(visit->doorplate.max_connect_errors);
    done(visit->doorplate.version.empty() ? std::move(refusal) : std::nullopt);
  };
  link->open(
      [link, visit, finish](std::optional<Refusal> refusal) {
        if (refusal) return finish(std::move(refusal));
        link->run(
            [visit](session::Talk& talk) {
              return session::knock(talk, visit->account, visit->secret, visit->doorplate);
            },
            finish);
      },
      past_the_gate);
}

}  // namespace cistern::net
