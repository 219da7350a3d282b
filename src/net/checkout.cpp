#include "net/checkout.hpp"

#include <spdlog/spdlog.h>

#include <array>
#include <utility>

namespace cistern::net {
namespace {

using policy::Refusal;
using pool::CheckoutRequest;
using pool::Secret;
using pool::ServerExchange;

// Most pins are over sooner, and a connection from the reserve is one more than the operator asked for.
constexpr std::chrono::milliseconds wait_before_reserve{500};
constexpr std::chrono::seconds wait_before_report{1};

// The users file, or a later client, may have a newer password than the one that this client logged in with.
std::shared_ptr<const Secret> current_secret(const Route& route, const CheckoutRequest& request) {
  const auto newest =
      request.tries_secret ? nullptr : route.hosts.logins->secret_of(request.account_state->account.user);
  return newest ? newest : request.secret;
}

// Empty if none is pinned.
std::string describe_pins(const Pool::Usage& usage) {
  if (usage.pinned == 0) return {};
  std::string reasons;
  for (const auto& [reason, count] : usage.pins) {
    reasons += fmt::format("{}{} by {}", reasons.empty() ? "" : ", ", count, reason);
  }
  return fmt::format("other clients have pinned {} of the pool's {} connections ({})", usage.pinned, usage.open,
                     reasons);
}

}  // namespace

class Checkout::Attempt final : public Pool::Claim, public std::enable_shared_from_this<Attempt> {
 public:
  Attempt(Checkout& checkout, const CheckoutRequest& wanted, std::size_t host)
      : Claim(checkout.route_.worker, wanted),
        checkout_(checkout),
        route_(checkout.route_),
        pool_(checkout.pool_for(wanted, host)),
        host_(host) {}

  void start() { pool_->claim(shared_from_this()); }
  [[nodiscard]] Pool& pool() const { return *pool_; }

  void grant(std::shared_ptr<ServerLink> link, std::shared_ptr<Pool::Slot> slot) override {
    route_.note_time();
    if (abandoned) return link ? put_back(link) : void();
    // It closed while it was moved to this thread.
    if (link && !link->slot) return start();
    if (!link) return open(std::move(slot));
    const pool::PooledConnection& connection = link->state();
    // Another client may have had the same secret accepted meanwhile.
    const bool needs_login =
        request.tries_secret && route_.hosts.logins->needs_trial(request.account_state->account.user, *request.secret);
    if (link->is_usable() && !needs_login && connection.account_state == request.account_state &&
        link->can_restore(request.settings.get()))
      return restore(link, false);
    slot = std::move(link->slot);
    link->close();
    open(std::move(slot));
  }

 private:
  void open(std::shared_ptr<Pool::Slot> slot, bool declines_tls = false) {
    const auto link = std::make_shared<ServerLink>(route_, host_);
    link->declines_tls = declines_tls;
    link->pool = pool_;
    link->slot = std::move(slot);
    link->state().account_state = request.account_state;
    link->state().is_replica = host_ != *route_.hosts.config.primary;
    link->open([self = shared_from_this(), link](const std::optional<Refusal>& refusal) {
      if (refusal) link->close();
      refusal ? self->fail(*refusal) : self->log_in(link);
    });
  }

  void log_in(const std::shared_ptr<ServerLink>& link) {
    const auto login = std::make_shared<pool::LoginResult>();
    link->run(
        [raw = link.get(), login, secret = current_secret(route_, request)](ServerExchange& exchange) {
          return raw->exchanges().log_in(exchange, *secret, raw->state(), *login);
        },
        [self = shared_from_this(), link, login, slot = link->slot](const std::optional<Refusal>& refusal) {
          if (refusal && link->may_fall_back() && (link->has_failed_handshake() || refusal->sql_state == "28000"))
            return self->open(slot, true);
          if (refusal) return self->fail(*refusal);
          link->logged_in();
          if (!link->state().is_replica) self->publish(link->state(), login);
          self->restore(link, true);
        });
  }

  // A client's key rests on the state of one connection and its query runs on another, so all must have the same
  // defaults.
  void publish(pool::PooledConnection& connection, const std::shared_ptr<pool::LoginResult>& login) const {
    invalidation::Versions& versions = route_.context.backend.versions;
    const auto before = request.account_state->login.get();
    const auto is_current = [&](invalidation::Stamp stamp) {
      return versions.unstamped_since(invalidation::all_definitions, stamp);
    };
    const bool differs = before && (before->state != login->state || before->login_code != login->login_code);
    if (differs && is_current(before->began) && is_current(connection.opened)) {
      versions.touch(std::array{invalidation::all_definitions});
      connection.opened = versions.now();
    }
    login->began = connection.opened;
    if (!before || before->began <= login->began) request.account_state->login.set(login);
  }

  void restore(const std::shared_ptr<ServerLink>& link, bool is_new) {
    if (pool::same(link->state().settings, request.settings)) return finish(link);
    link->run(
        [raw = link.get(), secret = current_secret(route_, request),
         wanted = request.settings](ServerExchange& exchange) {
          return raw->exchanges().restore(exchange, *secret, raw->state(), wanted.get());
        },
        [self = shared_from_this(), link, is_new](std::optional<Refusal> refusal) {
          if (!refusal) {
            link->state().settings = self->request.settings;
            return self->finish(link);
          }
          if (refusal->kind == Refusal::Kind::permanent)
            refusal->message =
                "Cistern: cannot give a new server connection this session's settings: " + refusal->message;
          is_new || self->abandoned ? self->fail(*refusal) : self->start();
        });
  }

  void finish(const std::shared_ptr<ServerLink>& link) { abandoned ? put_back(link) : checkout_.finish(link, {}); }

  void put_back(const std::shared_ptr<ServerLink>& link) {
    link->set_user(nullptr);
    pool_->give_back(link);
  }

  void fail(const Refusal& refusal) {
    if (abandoned) return;
    const std::size_t primary = *route_.hosts.config.primary;
    if (host_ == primary) return checkout_.finish(nullptr, refusal);
    route_.hosts.topology.mark_down(host_);
    checkout_.start(request, primary);
  }

  Checkout& checkout_;  // Gone once this is abandoned.
  Route& route_;
  std::shared_ptr<Pool> pool_;
  std::size_t host_;
};

void Checkout::abandon() {
  if (attempt_) std::exchange(attempt_, nullptr)->abandoned = true;
}

void Checkout::stop() {
  abandon();
  drop_pools();
}

std::shared_ptr<ServerLink> Checkout::take_ready(const CheckoutRequest& request) {
  return pool_for(request, choose_host(request))->take_ready(route_.worker, request);
}

void Checkout::begin(const CheckoutRequest& request, Done done) {
  done_ = std::move(done);
  since_ = route_.context.now;
  start(request, choose_host(request));
}

bool Checkout::is_queued() const { return attempt_ && attempt_->queued; }

void Checkout::tick(cache::Instant now) {
  if (!attempt_) return;
  Pool& pool = attempt_->pool();
  if (pool.is_paused()) since_ = now;
  if (pool.reconsider(*attempt_, now - since_ >= wait_before_reserve)) {
    report_pins(pool, "so it uses --pool-reserve");
  } else if (now - since_ >= std::min<cache::Instant::duration>(wait_before_report, route_.hosts.settings.pool_wait)) {
    report_pins(pool, "and clients are waiting");
  }
  if (now - since_ < route_.hosts.settings.pool_wait) return;
  const std::string pins = describe_pins(pool.usage());
  attempt_->abandoned = true;
  finish(nullptr,
         {"53300", 1040,
          "Cistern: no server connection became free in time; " +
              (pins.empty() ? "see --pool-size and --pool-wait" : pins + "; see connections.pinned in the console"),
          Refusal::Kind::busy});
}

void Checkout::report_pins(const Pool& pool, std::string_view outcome) const {
  if (!pool.has_pins() || !route_.hosts.claim_report_of_pins(route_.context.now)) return;
  const policy::Account& account = account_state_->account;
  spdlog::warn("{}: for {} in {}, {}, {}; connections.pinned in the console shows who", route_.hosts.config.name,
               rules::quote(account.user), rules::quote(account.database), describe_pins(pool.usage()), outcome);
}

std::size_t Checkout::choose_host(const CheckoutRequest& request) const {
  const std::size_t primary = *route_.hosts.config.primary;
  return request.replica_since
             ? route_.hosts.topology.pick_replica(*request.replica_since, request.last_checkout).value_or(primary)
             : primary;
}

const std::shared_ptr<Pool>& Checkout::pool_for(const CheckoutRequest& request, std::size_t host) {
  if (account_state_ != request.account_state) {
    drop_pools();
    account_state_ = request.account_state;
    pools_.resize(route_.hosts.config.host_count());
  }
  if (!pools_[host]) pools_[host] = route_.hosts.pool(account_state_->account, host);
  return pools_[host];
}

void Checkout::start(const CheckoutRequest& request, std::size_t host) {
  const auto attempt = std::make_shared<Attempt>(*this, request, host);
  if (const auto earlier = std::exchange(attempt_, attempt)) earlier->abandoned = true;
  attempt->start();
}

void Checkout::finish(std::shared_ptr<ServerLink> link, const Refusal& refusal) {
  attempt_.reset();
  std::exchange(done_, nullptr)(std::move(link), refusal);
}

void Checkout::drop_pools() {
  for (const std::shared_ptr<Pool>& pool : std::exchange(pools_, {})) {
    if (!pool || route_.hosts.settings.pool_size > 0) continue;
    for (const auto& link : pool->close()) link->close();
  }
}

void cancel_on(Route& route, const ServerLink& link, const CheckoutRequest& request,
               const std::function<void()>& done) {
  const auto messenger = std::make_shared<ServerLink>(route, link.host());
  messenger->declines_tls = !link.security().tls;
  const auto target = std::make_shared<pool::PooledConnection>(
      pool::PooledConnection{.account_state = request.account_state,
                             .server_connection = link.state().server_connection,
                             .secret = link.state().secret});
  const auto finish = [messenger, done,
                       is_login = route.hosts.config.engine == Engine::mysql](const std::optional<Refusal>& refusal) {
    if (!refusal && is_login) messenger->logged_in();
    messenger->close();
    done();
  };
  messenger->open(
      [messenger, target, finish, secret = current_secret(route, request)](const std::optional<Refusal>& refusal) {
        if (refusal) return finish(refusal);
        messenger->run([&exchanges = messenger->exchanges(), target,
                        secret](ServerExchange& exchange) { return exchanges.cancel(exchange, *secret, *target); },
                       finish);
      });
}

}  // namespace cistern::net
