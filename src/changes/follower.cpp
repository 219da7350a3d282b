#include "changes/follower.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/join.hpp>
#include <utility>

#include "catalog/failure.hpp"
#include "catalog/problem_log.hpp"

namespace cistern::changes {
namespace {

using namespace std::chrono_literals;
using catalog::FeedState;

constexpr auto supervision_interval = 100ms;
constexpr auto duty_interval = 1s;
constexpr auto vacancy_interval = 250ms;
// Long enough for another instance to take over the duty of one that has died.
constexpr auto longest_start = 5s;
constexpr auto usual_start = 1s;
constexpr auto drop_time = 2s;
constexpr std::size_t max_drops = 64;
constexpr std::size_t max_starting = 4;

std::vector<std::string> setup_problems(const config::Backend& backend, const config::Settings& settings,
                                        const std::stop_token& stop) {
  return backend.engine == Engine::postgres ? postgres_problems(backend, settings.publication, stop)
                                            : mysql_problems(backend, stop);
}

std::string duty_for(const std::string& database) { return "feed:" + database; }

}  // namespace

std::string FeedStatus::state_name() const {
  constexpr std::array names{"starting", "following", "failed", "unavailable", "elsewhere"};
  return names.at(static_cast<std::size_t>(state));
}

Follower::Follower(const config::Backend& config, const config::Settings& settings, policy::Backend& backend,
                   monitor::CatalogManager& catalog_manager, fleet::Hub* hub)
    : context_{config, settings, backend, catalog_manager},
      hub_(hub),
      thread_([this](const std::stop_token& stop) { supervise(stop); }) {}

Follower::~Follower() {
  thread_ = {};
  for (auto& [name, database] : databases_) end_feed(name, database);
}

std::vector<FeedStatus> Follower::status() const {
  const std::scoped_lock lock(mutex_);
  std::vector<FeedStatus> all;
  for (const auto& [name, database] : databases_) {
    const catalog::Freshness& freshness = database.published->freshness();
    const Feed::Status own = database.feed ? database.feed->status() : Feed::Status{.error = obstacle_};
    FeedStatus& status = all.emplace_back(FeedStatus{name, FeedStatus::State::starting, {}, own.error, own.unfollowed});
    if (freshness.feed == FeedState::absent) {
      status.state = FeedStatus::State::unavailable;
      if (status.error.empty() && !database.feed) status.error = shortage_;
      if (status.error.empty())
        status.error = database.feed ? "it is slow to start" : "no member of the fleet follows it";
      continue;
    }
    if (own.phase == Feed::Phase::following) status.state = FeedStatus::State::following;
    if (!database.feed && hub_ != nullptr) status.state = FeedStatus::State::elsewhere;
    if (!own.error.empty()) status.state = FeedStatus::State::failed;
    if (freshness.followed() != Clock::time_point())
      status.lag = std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - freshness.followed());
  }
  return all;
}

bool Follower::start_feed(const std::string& database) {
  const std::scoped_lock lock(mutex_);
  const auto found = context_.config.engine == Engine::mysql ? databases_.begin() : databases_.find(database);
  if (found != databases_.end()) return Clock::now() < found->second.since + usual_start;
  hurried_ = true;
  wake_.notify_one();
  return !dropped_.contains(database);
}

bool Follower::stop_feeds(const std::string& database, std::function<void()> done) {
  const std::scoped_lock lock(mutex_);
  if (!obstacle_.empty() || drops_.size() + dropped_.size() >= max_drops) return false;
  drops_.emplace_back(database, std::move(done));
  hurried_ = true;
  wake_.notify_one();
  return true;
}

void Follower::supervise(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    make_way_for_drops(stop);
    list_databases();
    for (auto& [name, database] : databases_) retry_on_new_server(name, database);
    check_setup(stop);
    count_feeds();
    for (auto& [name, database] : databases_) {
      obstacle_.empty() ? assign_duty(name, database) : end_feed(name, database);
      give_up_if_blocked(name, database);
    }
    std::unique_lock lock(mutex_);
    wake_.wait_for(lock, stop, supervision_interval, [this] { return std::exchange(hurried_, false); });
  }
}

void Follower::list_databases() {
  const Clock::time_point now = Clock::now();
  // Such a statement may be copying a database, which waits for the feed's connections to leave.
  const bool makes_way =
      context_.config.engine == Engine::postgres && context_.backend.versions.is_held(invalidation::all_definitions);
  std::map<std::string, std::shared_ptr<const catalog::Published>> wanted;
  for (const monitor::CatalogManager::Watched& each : context_.catalog_manager.watched()) {
    if (!dropped_.contains(each.database) && (makes_way ? each.idle == Clock::duration() : each.is_in_use()))
      wanted[each.database] = each.published;
  }
  for (auto known = databases_.begin(); known != databases_.end();) {
    const auto found = wanted.find(known->first);
    if (found != wanted.end() && found->second == known->second.published) {
      ++known;
      continue;
    }
    end_feed(known->first, known->second);
    // The database's next client waits for a new feed.
    catalog::Freshness& freshness = known->second.published->freshness();
    if (freshness.feed == FeedState::required) freshness.set_feed(FeedState::starting);
    const std::scoped_lock lock(mutex_);
    known = databases_.erase(known);
  }
  const std::scoped_lock lock(mutex_);
  std::erase_if(dropped_, [&](const auto& entry) { return entry.second < now; });
  for (const auto& [name, published] : wanted) {
    Database& database = databases_.try_emplace(name, Database{published, now}).first->second;
    if (!published->schema()) database.since = now;
    if (context_.settings.publication.empty()) published->freshness().feed_has_all_tables = true;
  }
}

// That the old server could not run a feed says nothing of the new one, so hits wait for it as at the start.
void Follower::retry_on_new_server(const std::string& name, Database& database) {
  catalog::Freshness& freshness = database.published->freshness();
  const std::uint64_t server = freshness.server_identity;
  const std::uint64_t before = freshness.feed_server.exchange(server);
  if (before == 0 || before == server) return;
  setup_checks_ = 0;
  next_setup_check_ = {};
  if (freshness.feed != FeedState::absent) return;
  freshness.set_feed(FeedState::starting);
  end_feed(name, database);
  const std::scoped_lock lock(mutex_);
  database.since = Clock::now();
  obstacle_.clear();
}

// Every instance does this itself, so that none waits to hear of a feed that cannot start.
void Follower::check_setup(const std::stop_token& stop) {
  const Clock::time_point now = Clock::now();
  const auto is_followed = [&](const auto& entry) { return entry.second.published->freshness().is_followed(now); };
  if (!databases_.empty() && std::ranges::all_of(databases_, is_followed)) setup_checks_ = 0;
  if (now < next_setup_check_ || (obstacle_.empty() && std::ranges::all_of(databases_, is_followed))) return;
  try {
    std::string found = boost::join(setup_problems(context_.config, context_.settings, stop), ". Also, ");
    next_setup_check_ = now + monitor::backoff(7 + setup_checks_++, 10s);
    const std::scoped_lock lock(mutex_);
    obstacle_ = std::move(found);
  } catch (const std::exception&) {
    // The server may come back with other settings.
    setup_checks_ = 0;
    next_setup_check_ = now + duty_interval;
  }
}

// A server may have hundreds of databases and room for eight feeds, so few try at once, and none while one is refused.
void Follower::count_feeds() {
  const std::scoped_lock lock(mutex_);
  starting_ = 0;
  shortage_.clear();
  for (auto& [name, database] : databases_) {
    if (!database.feed) continue;
    Feed::Status status = database.feed->status();
    starting_ += status.phase == Feed::Phase::starting ? 1 : 0;
    if (status.phase == Feed::Phase::crowded_out) shortage_ = std::move(status.error);
  }
}

void Follower::assign_duty(const std::string& name, Database& database) {
  const Clock::time_point now = Clock::now();
  if (!database.feed && (starting_ >= max_starting || !shortage_.empty())) return;
  if (hub_ != nullptr) {
    const bool looks_vacant = !database.feed &&
                              now > database.published->freshness().followed() + 2 * vacancy_interval &&
                              database.published->freshness().feed != FeedState::absent;
    if (now < database.last_election + (looks_vacant ? vacancy_interval : Clock::duration(duty_interval))) return;
    database.last_election = now;
    if (!hub_->holds_duty(context_.backend, duty_for(name))) return end_feed(name, database);
  }
  const std::scoped_lock lock(mutex_);
  if (database.feed) return;
  database.feed = std::make_unique<Feed>(context_, name, database.published);
  ++starting_;
}

void Follower::give_up_if_blocked(const std::string& name, Database& database) const {
  const Clock::time_point now = Clock::now();
  policy::Backend& backend = context_.backend;
  catalog::Freshness& freshness = database.published->freshness();
  const bool is_blocked = database.feed && database.feed->status().phase >= Feed::Phase::blocked;
  const bool has_no_room = !database.feed && !shortage_.empty() && now > database.since + usual_start / 4;
  const bool is_overdue = (freshness.feed == FeedState::starting && now > database.since + longest_start) ||
                          (has_no_room && !freshness.is_followed(now));
  // While the server is down, that the feed cannot start says nothing.
  if (obstacle_.empty() && (!database.published->schema() || (!is_blocked && !is_overdue))) return;
  backend.give_up_feed(name, freshness);
  if (!is_blocked || backend.fleet == nullptr || now < database.next_announcement) return;
  database.next_announcement = now + duty_interval;
  backend.fleet->announce_no_feed(name);
}

void Follower::end_feed(const std::string& name, Database& database) {
  std::unique_lock lock(mutex_);
  std::unique_ptr<Feed> feed = std::move(database.feed);
  lock.unlock();
  if (!feed) return;
  feed.reset();
  if (hub_ != nullptr) hub_->release_duty(context_.backend, duty_for(name));
}

void Follower::make_way_for_drops(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto drops = std::exchange(drops_, {});
  for (const auto& [name, done] : drops) dropped_[name] = Clock::now() + drop_time;
  lock.unlock();
  if (!drops.empty()) list_databases();
  for (const auto& [name, done] : drops) {
    try {
      end_postgres_feeds(context_.config, name, stop);
    } catch (const catalog::Failure& failure) {
      spdlog::warn("{}: cannot end a change feed for DROP DATABASE: {:?}", backend(), std::string_view(failure.what()));
    }
    done();
  }
}

std::string outside_writes_bound(config::FeedMode mode, const std::string& obstacle) {
  const std::string start = "writes that go around Cistern are ";
  if (mode == config::FeedMode::off) return start + "seen when a rule's ttl has passed: the change feed is turned off";
  if (obstacle.empty()) return start + "seen within 1 s, by the change feed";
  if (mode == config::FeedMode::required)
    return "nothing is cached until the change feed runs: " + catalog::one_line(obstacle);
  return start + "seen when a rule's ttl has passed, since the change feed cannot run: " + catalog::one_line(obstacle);
}

catalog::Finding inspect(const config::Backend& backend, const config::Settings& settings) {
  using enum catalog::Finding::Level;
  if (settings.feed == config::FeedMode::off) return {ok, outside_writes_bound(settings.feed, {})};
  std::string obstacle;
  try {
    obstacle = boost::join(setup_problems(backend, settings, {}), ". Also, ");
    if (obstacle.empty() && backend.engine == Engine::postgres) obstacle = postgres_shortage(backend);
  } catch (const catalog::Failure& failure) {
    obstacle = failure.what();
  }
  const auto otherwise = settings.feed == config::FeedMode::required ? fault : warning;
  return {obstacle.empty() ? ok : otherwise, outside_writes_bound(settings.feed, obstacle)};
}

}  // namespace cistern::changes
