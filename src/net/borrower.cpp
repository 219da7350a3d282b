#include "net/borrower.hpp"

#include <array>
#include <utility>

namespace cistern::net {
namespace {

using session::Refusal;
using session::Secret;
using session::Talk;
using session::Want;

// The users file may have a newer password than the one that the client logged in with.
std::shared_ptr<const Secret> current_secret(const Route& route, const Want& want) {
  const auto users = route.desk.backend.logins->users();
  const auto user = users->find(want.profile->account.user);
  const bool has_password = user != users->end() && !user->second.password.empty();
  return has_password ? std::make_shared<const Secret>(Secret{{user->second.password}}) : want.secret;
}

}  // namespace

class Borrower::Attempt final : public Pool::Claim, public std::enable_shared_from_this<Attempt> {
 public:
  Attempt(Borrower& borrower, const Want& wanted, std::size_t host)
      : Claim(borrower.route_.worker, wanted),
        borrower_(borrower),
        route_(borrower.route_),
        pool_(borrower.pool_for(wanted, host)),
        host_(host) {}

  void start() { pool_->claim(shared_from_this()); }

  void grant(std::shared_ptr<ServerLink> link, Pool::Slot slot) override {
    route_.note_time();
    if (abandoned) return link ? put_back(link) : void();
    // It died on its way here.
    if (link && !link->slot) return start();
    if (!link) return open(std::move(slot));
    const session::Line& line = link->line();
    if (link->is_usable() && line.profile == want.profile && link->errands().can_restore(line, want.settings.get()))
      return restore(link, false);
    slot = std::move(link->slot);
    link->close();
    open(std::move(slot));
  }

 private:
  void open(Pool::Slot slot) {
    const auto link = std::make_shared<ServerLink>(route_, host_);
    link->pool = pool_;
    link->slot = std::move(slot);
    link->line().profile = want.profile;
    link->line().is_replica = host_ != *route_.hosts.config.primary;
    link->open([self = shared_from_this(), link](const std::optional<Refusal>& refusal) {
      if (refusal) link->close();
      refusal ? self->fail(*refusal) : self->log_in(link);
    });
  }

  void log_in(const std::shared_ptr<ServerLink>& link) {
    const auto welcome = std::make_shared<session::Welcome>();
    link->run([raw = link.get(), welcome, secret = current_secret(route_, want)](
                  Talk& talk) { return raw->errands().log_in(talk, *secret, raw->line(), *welcome); },
              [self = shared_from_this(), link, welcome](const std::optional<Refusal>& refusal) {
                if (refusal) return self->fail(*refusal);
                link->logged_in();
                if (!link->line().is_replica) self->publish(link->line(), welcome);
                self->restore(link, true);
              });
  }

  // A client's key rests on the state of one line and its query runs on another, so all must have the same defaults.
  void publish(session::Line& line, const std::shared_ptr<session::Welcome>& welcome) const {
    cache::Versions& versions = route_.desk.backend.versions;
    const auto before = want.profile->welcome.get();
    const auto is_current = [&](cache::Stamp stamp) { return versions.unstamped_since(cache::all_definitions, stamp); };
    const bool differs = before && (before->state != welcome->state || before->login_code != welcome->login_code);
    if (differs && is_current(before->began) && is_current(line.opened)) {
      versions.touch(std::array{cache::all_definitions});
      line.opened = versions.now();
    }
    welcome->began = line.opened;
    if (!before || before->began <= welcome->began) want.profile->welcome.set(welcome);
  }

  void restore(const std::shared_ptr<ServerLink>& link, bool is_new) {
    if (session::same(link->line().settings, want.settings)) return finish(link);
    link->run([raw = link.get(), secret = current_secret(route_, want), wanted = want.settings](
                  Talk& talk) { return raw->errands().restore(talk, *secret, raw->line(), wanted.get()); },
              [self = shared_from_this(), link, is_new](std::optional<Refusal> refusal) {
                if (!refusal) {
                  link->line().settings = self->want.settings;
                  return self->finish(link);
                }
                if (refusal->lasting)
                  refusal->message =
                      "Cistern: cannot give a new server connection this session's settings: " + refusal->message;
                is_new || self->abandoned ? self->fail(*refusal) : self->start();
              });
  }

  void finish(const std::shared_ptr<ServerLink>& link) { abandoned ? put_back(link) : borrower_.finish(link, {}); }

  void put_back(const std::shared_ptr<ServerLink>& link) {
    link->set_user(nullptr);
    pool_->give_back(link);
  }

  void fail(const Refusal& refusal) {
    if (abandoned) return;
    const std::size_t primary = *route_.hosts.config.primary;
    if (host_ == primary) return borrower_.finish(nullptr, refusal);
    route_.hosts.topology.mark_down(host_);
    borrower_.start(want, primary);
  }

  Borrower& borrower_;  // Gone once this is abandoned.
  Route& route_;
  std::shared_ptr<Pool> pool_;
  std::size_t host_;
};

void Borrower::stop() {
  if (attempt_) std::exchange(attempt_, nullptr)->abandoned = true;
  drop_pools();
}

std::shared_ptr<ServerLink> Borrower::take_ready(const Want& want) {
  return pool_for(want, choose_host(want))->take_ready(route_.worker, want);
}

void Borrower::borrow(const Want& want, Done done) {
  done_ = std::move(done);
  deadline_ = route_.desk.now + route_.hosts.settings.pool_wait;
  start(want, choose_host(want));
}

bool Borrower::is_queued() const { return attempt_ && attempt_->queued; }

void Borrower::tick(cache::Instant now) {
  if (!attempt_ || now < deadline_) return;
  attempt_->abandoned = true;
  finish(nullptr,
         {"53300", 1040, "Cistern: no server connection became free in time; see --pool-size and --pool-wait"});
}

std::size_t Borrower::choose_host(const Want& want) const {
  const std::size_t primary = *route_.hosts.config.primary;
  return want.replica_since ? route_.hosts.topology.pick_replica(*want.replica_since, want.last_turn).value_or(primary)
                            : primary;
}

const std::shared_ptr<Pool>& Borrower::pool_for(const Want& want, std::size_t host) {
  if (profile_ != want.profile) {
    drop_pools();
    profile_ = want.profile;
    pools_.resize(route_.hosts.config.host_count());
  }
  if (!pools_[host]) pools_[host] = route_.hosts.pool(profile_->account, host);
  return pools_[host];
}

void Borrower::start(const Want& want, std::size_t host) {
  const auto attempt = std::make_shared<Attempt>(*this, want, host);
  if (const auto earlier = std::exchange(attempt_, attempt)) earlier->abandoned = true;
  attempt->start();
}

void Borrower::finish(std::shared_ptr<ServerLink> link, const Refusal& refusal) {
  attempt_.reset();
  std::exchange(done_, nullptr)(std::move(link), refusal);
}

void Borrower::drop_pools() {
  for (const std::shared_ptr<Pool>& pool : std::exchange(pools_, {})) {
    if (!pool || route_.hosts.settings.pool_size > 0) continue;
    for (const auto& link : pool->close()) link->close();
  }
}

void cancel_on(Route& route, const ServerLink& link, const Want& want, const std::function<void()>& done) {
  const auto messenger = std::make_shared<ServerLink>(route, link.host());
  const auto target = std::make_shared<session::Line>(session::Line{
      .profile = want.profile, .server_connection = link.line().server_connection, .secret = link.line().secret});
  const auto finish = [messenger, done,
                       is_login = route.hosts.config.engine == Engine::mysql](const std::optional<Refusal>& refusal) {
    if (!refusal && is_login) messenger->logged_in();
    messenger->close();
    done();
  };
  messenger->open(
      [messenger, target, finish, secret = current_secret(route, want)](const std::optional<Refusal>& refusal) {
        if (refusal) return finish(refusal);
        messenger->run([&errands = messenger->errands(), target,
                        secret](Talk& talk) { return errands.cancel(talk, *secret, *target); },
                       finish);
      });
}

}  // namespace cistern::net
