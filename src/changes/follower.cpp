#include "changes/follower.hpp"

#include <spdlog/spdlog.h>

#include <deque>
#include <utility>

#include "catalog/diff.hpp"
#include "catalog/failure.hpp"

namespace cistern::changes {
namespace {

using namespace std::chrono_literals;
using catalog::Failure;

constexpr auto supervision_interval = 100ms;
constexpr auto duty_interval = 1s;
constexpr auto database_linger = 60s;
constexpr auto proof_interval = 200ms;
constexpr auto unfollowed_interval = 10s;
// A feed that has been behind for this long starts again at the end of the log.
constexpr auto longest_lag = 10s;
constexpr std::size_t max_invisible = 10'000;

}  // namespace

// One stream, on a thread of its own.
class Follower::Feed {
 public:
  Feed(const Parts& parts, std::string database, std::shared_ptr<const catalog::Published> published)
      : parts_(parts),
        database_(std::move(database)),
        published_(std::move(published)),
        thread_([this](const std::stop_token& stop) { run(stop); }) {}

  [[nodiscard]] bool serves(const std::shared_ptr<const catalog::Published>& published) const {
    return published == published_;
  }

  [[nodiscard]] FeedStatus status() const {
    const std::scoped_lock lock(mutex_);
    return status_;
  }

 private:
  struct Proof {
    Clock::time_point asked;
    std::uint64_t end = 0;
  };

  void run(const std::stop_token& stop) {
    const Origin origin{parts_.config, database_, parts_.settings.publication, [this] { return published_->schema(); },
                        stop};
    std::condition_variable_any pause;
    while (!stop.stop_requested()) {
      try {
        follow(*(parts_.config.engine == Engine::postgres ? open_postgres_stream : open_mysql_stream)(origin), stop);
      } catch (const std::exception& error) {
        std::unique_lock lock(mutex_);
        if (stop.stop_requested()) return;
        status_.state = "failed";
        if (std::exchange(status_.error, error.what()) != error.what())
          spdlog::warn("{}: the change feed has stopped, so reads go to the database: {:?}", parts_.config.name,
                       status_.error);
        pause.wait_for(lock, stop, catalog::backoff(++failures_, 2s), [] { return false; });
      }
    }
  }

  void follow(Stream& stream, const std::stop_token& stop) {
    // Nobody saw what was written before the stream began.
    apply({.tags = {cache::all_rows}});
    std::vector<Commit> invisible;
    std::deque<Proof> proofs;
    Clock::time_point next_look;
    Clock::time_point next_listing;
    for (unsigned looks = 0; !stop.stop_requested();) {
      const std::size_t known = invisible.size();
      stream.read(next_look, invisible);
      const bool has_news = invisible.size() > known;
      const bool proves = !proofs.empty() && proofs.front().end <= stream.passed();
      if (!has_news && !proves && Clock::now() < next_look) continue;

      const Clock::time_point now = Clock::now();
      const Look look = stream.look();
      apply_visible(look, invisible);
      share_schema_changes();
      if (now - last_proof_ >= proof_interval * 3 / 4) proofs.push_back({last_proof_ = now, look.end});
      for (; !proofs.empty() && proofs.front().end <= stream.passed(); proofs.pop_front()) vouch(proofs.front().asked);
      if (invisible.size() > max_invisible || (!proofs.empty() && now - proofs.front().asked > longest_lag))
        throw Failure(Failure::Kind::unreachable, "it has fallen too far behind");
      looks = has_news ? 0 : looks + 1;
      next_look = now + (invisible.empty() ? Clock::duration(proof_interval) : catalog::backoff(looks, 500ms) / 10);
      if (now < next_listing) continue;
      next_listing = now + unfollowed_interval;
      const std::string unfollowed = stream.unfollowed();
      const std::scoped_lock lock(mutex_);
      status_.unfollowed = unfollowed;
    }
  }

  // To mark one sooner would let a refill store the old value for good.
  void apply_visible(const Look& look, std::vector<Commit>& commits) {
    const std::shared_ptr<const catalog::Schema> schema = published_->schema();
    std::map<std::uint64_t, const Commit*> latest;
    for (const Commit& commit : commits) latest[commit.id] = &commit;
    std::vector<Commit> left;
    for (Commit& commit : commits) {
      // A connection's next commit shows that its last has ended.
      const bool superseded = commit.id != 0 && latest[commit.id] != &commit;
      if (!superseded && !look.is_visible(commit)) {
        left.push_back(std::move(commit));
        continue;
      }
      session::Notice notice = commit.marks.finish(schema);
      // PostgreSQL's DDL arrives as a transaction without rows.
      if (parts_.config.engine == Engine::postgres && notice.tags.empty() && !notice.change)
        parts_.keeper.hurry(database_);
      apply(std::move(notice));
    }
    commits = std::move(left);
  }

  void apply(session::Notice notice) const {
    if (notice.tags.empty() && !notice.change) return;
    session::Backend& backend = parts_.backend;
    notice.database = database_;
    const cache::Hold rows(backend.versions, notice.tags);
    cache::Hold definitions(backend.versions, notice.redefines);
    if (backend.fleet != nullptr) {
      notice.known = backend.fleet->position();
      backend.fleet->announce(notice);
    }
    if (notice.change) backend.catalog.reload(database_, *notice.change, std::move(definitions));
  }

  // Another instance may have known of a new index first, and pinned entries by a column that was not marked.
  void share_schema_changes() {
    const std::shared_ptr<const catalog::Schema> schema = published_->schema();
    const std::shared_ptr<const catalog::Schema> before = std::exchange(shared_schema_, schema);
    if (parts_.backend.fleet == nullptr || !before || !schema || before == schema) return;
    apply({.tags = catalog::changed_tags(*before, *schema, [](std::string_view) { return false; })});
  }

  void vouch(Clock::time_point as_of) {
    // Without a schema it cannot tell what another instance has cached.
    if (!published_->schema()) return;
    published_->followed(as_of);
    if (parts_.backend.fleet != nullptr) parts_.backend.fleet->announce_followed(database_, as_of);
    failures_ = 0;
    const std::scoped_lock lock(mutex_);
    status_.state = "following";
    if (!std::exchange(status_.error, {}).empty())
      spdlog::info("{}: the change feed is current again", parts_.config.name);
  }

  const Parts& parts_;
  const std::string database_;
  const std::shared_ptr<const catalog::Published> published_;
  std::shared_ptr<const catalog::Schema> shared_schema_;
  Clock::time_point last_proof_;
  unsigned failures_ = 0;
  mutable std::mutex mutex_;
  FeedStatus status_{.state = "starting"};
  std::jthread thread_;
};

Follower::Follower(Parts parts) : parts_(parts), thread_([this](const std::stop_token& stop) { supervise(stop); }) {}

Follower::~Follower() = default;

std::vector<FeedStatus> Follower::status() const {
  const std::scoped_lock lock(mutex_);
  std::vector<FeedStatus> all;
  for (const auto& [database, feed] : feeds_) {
    FeedStatus& status = all.emplace_back(feed ? feed->status() : FeedStatus{.state = "elsewhere"});
    status.database = database;
    const auto published = parts_.keeper.peek(database);
    if (published && published->followed() != Clock::time_point())
      status.lag = std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - published->followed());
  }
  return all;
}

// Only this thread changes `feeds_`.
void Follower::supervise(const std::stop_token& stop) {
  Clock::time_point next_election;
  while (!stop.stop_requested()) {
    // A slot would block DROP DATABASE.
    const bool makes_way = parts_.backend.versions.is_held(cache::all_definitions);
    const bool elects = Clock::now() >= next_election;
    if (elects) next_election = Clock::now() + duty_interval;
    std::map<std::string, std::shared_ptr<const catalog::Published>> wanted;
    for (const std::string& database : parts_.keeper.in_use(makes_way ? 0s : database_linger)) {
      const auto known = feeds_.find(database);
      const bool asks = parts_.hub != nullptr && (elects || known == feeds_.end());
      const bool is_ours =
          asks ? parts_.hub->holds_duty(parts_.backend, "feed:" + database) : parts_.hub == nullptr || known->second;
      wanted[database] = is_ours ? parts_.keeper.peek(database) : nullptr;
    }

    std::unique_lock lock(mutex_);
    auto ending = std::exchange(feeds_, {});
    for (const auto& [database, published] : wanted) {
      std::unique_ptr<Feed>& old = ending[database];
      std::unique_ptr<Feed>& feed = feeds_[database];
      if (published)
        feed = old && old->serves(published) ? std::move(old) : std::make_unique<Feed>(parts_, database, published);
    }
    ending.clear();
    pause_.wait_for(lock, stop, supervision_interval, [] { return false; });
  }
}

std::vector<catalog::Finding> inspect(const config::Backend& backend, const config::Settings& settings) {
  std::vector<catalog::Finding> findings;
  try {
    for (std::string& problem : backend.engine == Engine::postgres ? postgres_problems(backend, settings.publication)
                                                                   : mysql_problems(backend)) {
      findings.push_back({false, std::move(problem)});
    }
  } catch (const Failure& failure) {
    findings.push_back({false, std::string("cannot check the change feed: ") + failure.what()});
  }
  if (findings.empty()) findings.push_back({true, "the server and the monitor are set up for the change feed"});
  return findings;
}

}  // namespace cistern::changes
