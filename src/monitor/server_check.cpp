#include "monitor/server_check.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "catalog/failure.hpp"
#include "protocol/crypto.hpp"

namespace cistern::monitor {
namespace {

using namespace std::chrono_literals;
using catalog::OtherInstances;

// Only a new connection shows where the name leads now. A failover makes the old primary read-only first.
constexpr auto login_interval_while_suspicious = 200ms;
constexpr auto login_interval_while_read_only = 900ms;
constexpr auto login_interval_with_clients = 2400ms;

}  // namespace

ServerCheck::ServerCheck(policy::Backend& backend, Connect connect, OnMove on_move)
    : backend_(backend),
      connect_(std::move(connect)),
      on_move_(std::move(on_move)),
      name_(backend.fleet != nullptr ? backend.fleet->member_name() : protocol::random_bytes(8)) {}

void ServerCheck::run(const std::vector<Watched>& watched, Instant now, bool suspicious, const std::stop_token& stop) {
  Instance self = describe(watched, now);
  const auto silent =
      backend_.fleet != nullptr ? backend_.fleet->silent_members() : std::vector<policy::SilentMember>();
  for (const policy::SilentMember& member : silent) self.sought.push_back(member.name);
  std::optional<OthersSeen> seen;
  if (presence_) seen = look(self);

  const auto has_strayed = [&] {
    return std::ranges::any_of(watched, std::bind_front(&ServerCheck::is_other_servers, this));
  };
  if (!presence_ || is_login_due(watched, now, suspicious || has_strayed())) log_in(now, stop);
  // One of the monitor's other connections was led elsewhere, as happens while DNS caches disagree.
  if (has_strayed()) {
    presence_.reset();
    on_move_(std::nullopt);
  }
  if (!presence_) log_in(now, stop);
  if (!presence_) throw catalog::Failure(catalog::Failure::Kind::statement, "each login reaches another server");
  if (stated_.empty()) seen = look(self);

  for (const Watched& each : watched) publish(each, self, *seen, now);
  for (const policy::SilentMember& member : silent) {
    if (!is_among(member.name, seen->others)) backend_.fleet->report_dead(member);
  }
}

Instance ServerCheck::describe(const std::vector<Watched>& watched, Instant now) const {
  Instance self{name_, backend_.promise().fleet_epoch, Databases::value_type()};
  if (backend_.engine == Engine::mysql) {
    self.databases = backend_.used_databases.list(now);
    return self;
  }
  for (const Watched& each : watched) {
    if (each.is_in_use()) self.databases->insert(each.database);
  }
  return self;
}

// It states its facts before it looks, so of two instances that start together at least one sees the other.
OthersSeen ServerCheck::look(const Instance& self) {
  std::vector<Fact> added;
  Facts facts;
  for (const Fact fact : self.facts()) {
    if (facts.insert(fact).second && !stated_.contains(fact)) added.push_back(fact);
  }
  std::vector<Fact> dropped;
  std::ranges::set_difference(stated_, facts, std::back_inserter(dropped));
  try {
    if (!added.empty()) presence_->state(added);
    if (!dropped.empty()) presence_->retract(dropped);
    stated_ = std::move(facts);
    OthersSeen seen = presence_->look(self.questions());
    writable_ = seen.writable;
    // So that it is later than the stamp of any connection so far.
    backend_.versions.touch({});
    last_answer_ = backend_.versions.now();
    return seen;
  } catch (const catalog::Failure&) {
    presence_.reset();
    throw;
  }
}

bool ServerCheck::is_login_due(const std::vector<Watched>& watched, Instant now, bool suspicious) const {
  const auto age = now - last_login_;
  if (suspicious) return age >= login_interval_while_suspicious;
  if (!writable_) return age >= login_interval_while_read_only;
  return age >= login_interval_with_clients &&
         std::ranges::any_of(watched, [&](const Watched& each) { return each.idle < age; });
}

// It leaves no connection after a move, since one from before that would refuse to go on.
void ServerCheck::log_in(Instant now, const std::stop_token& stop) {
  const bool has_primary = presence_ && writable_;
  std::unique_ptr<Presence> fresh;
  try {
    fresh = connect_(stop);
  } catch (const catalog::Failure&) {
    // A server that is out of connections needs its hits most, and each client's connection is checked by itself.
    if (!has_primary) throw;
  }
  last_login_ = now;
  if (!fresh) return;

  const bool moved = identity_ != 0 && fresh->identity() != identity_;
  // Some DNS cache still has the old primary.
  if (moved && has_primary && !fresh->was_writable()) return;
  identity_ = fresh->identity();
  if (moved) {
    presence_.reset();
    // Behind a name for several replicas, each client's server is as good as any other.
    on_move_(fresh->was_writable() ? std::optional(last_answer_) : std::nullopt);
  } else if (!presence_) {
    presence_ = std::move(fresh);
    stated_.clear();
  }
}

bool ServerCheck::is_other_servers(const Watched& watched) const {
  // While it is held, a reload is on its way.
  if (identity_ == 0 || backend_.versions.is_held(invalidation::all_definitions)) return false;
  const std::shared_ptr<const catalog::Schema> schema = watched.published->schema();
  return schema && schema->server_identity != identity_;
}

void ServerCheck::publish(const Watched& watched, const Instance& self, const OthersSeen& seen, Instant now) {
  catalog::Freshness& freshness = watched.published->freshness();
  const Databases wanted = backend_.engine == Engine::mysql ? self.databases : Databases::value_type{watched.database};
  const OtherInstances others =
      self.has_unheard_writer(wanted, seen.others) ? OtherInstances::outside_fleet : OtherInstances::in_fleet;
  const OtherInstances before = freshness.others;

  const bool matters = before != OtherInstances::unchecked && backend_.consistency != config::Consistency::ttl &&
                       !policy::feed_covers_others(freshness, backend_.consistency, now);
  if (matters && before == OtherInstances::outside_fleet && others == OtherInstances::in_fleet) {
    // It may have left writes running, and have changed the schema.
    backend_.catalog.doubt_everything();
  } else if (matters && (before != others || now > freshness.server_until.load())) {
    // One may have come and gone while nobody looked, and `stale_if_error` must not serve what a newcomer writes.
    backend_.versions.touch(std::array{backend_.database_tag(watched.database)});
  }

  freshness.server_identity = identity_;
  freshness.server_until = now + check_interval + catalog::check_grace;
  freshness.others = others;
  freshness.fleet_epoch = self.fleet_epoch;
  freshness.notify();
}

}  // namespace cistern::monitor
