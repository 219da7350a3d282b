#include "changes/feed.hpp"

#include <spdlog/spdlog.h>

#include <map>
#include <utility>

#include "catalog/diff.hpp"
#include "catalog/failure.hpp"

namespace cistern::changes {
namespace {

using namespace std::chrono_literals;
using catalog::Failure;

constexpr auto proof_interval = 200ms;
constexpr auto unfollowed_interval = 10s;
constexpr auto verdict_interval = 2ms;
// A feed that has been behind for this long starts again at the end of the log.
constexpr auto longest_lag = 10s;
constexpr std::size_t max_unmarked = 20'000;
// Another instance ends this one's feed just before it drops the database.
constexpr auto pause_for_drop = 400ms;

}  // namespace

Feed::Feed(FeedContext& context, std::string database, std::shared_ptr<const catalog::Published> published)
    : context_(context),
      database_(std::move(database)),
      published_(std::move(published)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

Feed::Status Feed::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

void Feed::run(const std::stop_token& stop) {
  const auto open = context_.config.engine == Engine::postgres ? open_postgres_stream : open_mysql_stream;
  std::condition_variable_any pause;
  while (!stop.stop_requested()) {
    std::unique_ptr<Stream> stream;
    try {
      // On a server that always has a long write running, a short wait would never do.
      const std::chrono::seconds patience(1U << std::min(failures_, 4U));
      stream = open({context_.config, database_, context_.settings.publication, context_.settings.feed, patience,
                     [this] { return published_->schema(); }, stop});
      follow(*stream, stop);
    } catch (const std::exception& error) {
      if (stop.stop_requested()) return;
      const Clock::duration wait = note_failure(error, std::exchange(stream, nullptr) != nullptr);
      std::unique_lock lock(mutex_);
      pause.wait_for(lock, stop, wait, [] { return false; });
    }
  }
}

Clock::duration Feed::note_failure(const std::exception& error, bool was_open) {
  const auto* const failure = dynamic_cast<const Failure*>(&error);
  const bool is_refusal = !was_open && failure != nullptr && failure->kind() != Failure::Kind::unreachable &&
                          failure->kind() != Failure::Kind::login;
  // A feed that has run is relied on until the server says that it cannot run again.
  const bool never_ran = published_->freshness().feed != catalog::FeedState::required;
  Phase phase = is_refusal || never_ran ? Phase::blocked : Phase::broken;
  if (is_refusal && failure->kind() == Failure::Kind::no_room) phase = Phase::crowded_out;
  const std::scoped_lock lock(mutex_);
  const bool was_following = std::exchange(status_.phase, phase) == Phase::following;
  status_.error = error.what();
  if (was_following) spdlog::warn("{}: the change feed has stopped: {:?}", context_.config.name, status_.error);
  ++failures_;
  if (was_following && context_.config.engine == Engine::postgres) return pause_for_drop;
  return is_refusal ? monitor::backoff(failures_ + 4, 5s) : monitor::backoff(failures_, 2s);
}

void Feed::follow(Stream& stream, const std::stop_token& stop) {
  reported_in_.reset();
  next_listing_ = {};
  // RESET MASTER ends a stream, and the same GTIDs are then given out again.
  if (context_.backend.engine == Engine::mysql) context_.backend.carried.clear();
  CommitFilter filter(context_.backend);
  std::vector<Commit> invisible;
  std::deque<Proof> proofs;
  const auto is_proved = [&] {
    return !proofs.empty() && proofs.front().end <= stream.passed() && !filter.holds_any_before(proofs.front().end);
  };
  Clock::time_point next_look;
  Clock::time_point last_proof;
  for (unsigned looks = 0; !stop.stop_requested();) {
    std::vector<Commit> arrived;
    stream.read(filter.size() == 0 ? next_look : std::min(next_look, Clock::now() + verdict_interval), arrived);
    const bool has_news = filter_commits(std::move(arrived), filter, invisible);
    if (!has_news && !is_proved() && Clock::now() < next_look) continue;

    const Clock::time_point now = Clock::now();
    const LogStatus status = stream.log_status();
    apply_visible(status, invisible);
    share_schema_changes();
    if (now - last_proof >= proof_interval * 3 / 4) proofs.push_back({last_proof = now, status.end});
    for (; is_proved(); proofs.pop_front()) report_current(stream, proofs.front().asked);
    if (invisible.size() + filter.size() > max_unmarked ||
        (!proofs.empty() && now - proofs.front().asked > longest_lag))
      throw Failure(Failure::Kind::unreachable, "it has fallen too far behind");

    looks = has_news ? 0 : looks + 1;
    next_look = now + (invisible.empty() ? Clock::duration(proof_interval) : monitor::backoff(looks, 500ms) / 10);
  }
}

// Returns whether `outside` has grown.
bool Feed::filter_commits(std::vector<Commit> arrived, CommitFilter& filter, std::vector<Commit>& outside) {
  const Clock::time_point now = Clock::now();
  const std::size_t known = outside.size();
  for (Commit& commit : arrived) filter.add(std::move(commit), now);
  context_.unpredicted_commits += filter.release(now, outside);
  for (const std::string& table : filter.take_surprises()) {
    spdlog::warn("{}: a commit through Cistern wrote {:?}, which its analysis did not predict; the feed has evicted it",
                 context_.config.name, table);
  }
  return outside.size() > known;
}

// To mark one sooner would let a refill store the old value for good.
void Feed::apply_visible(const LogStatus& status, std::vector<Commit>& commits) {
  const std::shared_ptr<const catalog::Schema> schema = published_->schema();
  std::map<std::uint64_t, const Commit*> latest;
  for (const Commit& commit : commits) latest[commit.id] = &commit;
  std::vector<Commit> left;
  for (Commit& commit : commits) {
    // A connection's next commit shows that its last has ended.
    const bool superseded = commit.id != 0 && latest[commit.id] != &commit;
    if (!superseded && !status.is_visible(commit)) {
      left.push_back(std::move(commit));
      continue;
    }
    // PostgreSQL's DDL arrives as a transaction without rows.
    if (context_.config.engine == Engine::postgres && commit.marks.logged_tables().empty())
      context_.catalog_manager.hurry(database_);
    apply(commit.marks.finish(schema));
  }
  commits = std::move(left);
}

void Feed::apply(policy::Notice notice) const {
  if (notice.tags.empty() && !notice.change) return;
  policy::Backend& backend = context_.backend;
  notice.database = database_;
  const invalidation::Hold rows(backend.versions, notice.tags);
  backend.versions.attribute(notice.tags, invalidation::Writer::change_feed);
  invalidation::Hold definitions(backend.versions, notice.redefines);
  if (backend.fleet != nullptr) {
    notice.known = backend.fleet->position();
    backend.fleet->announce(notice);
  }
  if (notice.change) backend.catalog.reload(database_, *notice.change, std::move(definitions));
}

// Another instance may have known of a new index first, and tagged entries by a column that was not marked.
void Feed::share_schema_changes() {
  const std::shared_ptr<const catalog::Schema> schema = published_->schema();
  const std::shared_ptr<const catalog::Schema> before = std::exchange(shared_schema_, schema);
  if (context_.backend.fleet == nullptr || !before || !schema || before == schema) return;
  apply({.tags = catalog::changed_tags(*before, *schema, [](const catalog::Name&) { return false; })});
}

void Feed::report_current(Stream& stream, Clock::time_point as_of) {
  policy::Backend& backend = context_.backend;
  // Without a schema it cannot tell what another instance has cached.
  const std::shared_ptr<const catalog::Schema> schema = published_->schema();
  if (!schema) return;
  if (schema->server_identity != stream.server_identity())
    throw Failure(Failure::Kind::unreachable, "the catalog is another server's");

  // Nobody saw what was written before the stream began, and a member that was given up did not tell of its commits.
  const std::uint64_t epoch = backend.promise().fleet_epoch;
  if (std::exchange(reported_in_, epoch) != epoch) {
    const bool is_for_all = backend.fleet != nullptr && backend.feed == config::FeedMode::required;
    apply({.tags = {is_for_all ? invalidation::all_rows : backend.database_tag(database_)}});
  }
  std::optional<std::string> unfollowed;
  if (as_of >= next_listing_) {
    next_listing_ = as_of + unfollowed_interval;
    unfollowed = stream.unfollowed();
    published_->freshness().feed_has_all_tables = unfollowed->empty();
  }
  {
    const std::scoped_lock lock(mutex_);
    status_ = {Phase::following, {}, unfollowed.value_or(status_.unfollowed)};
  }
  failures_ = 0;
  published_->freshness().followed(as_of);
  if (backend.fleet != nullptr) backend.fleet->announce_followed(database_, as_of);
}

}  // namespace cistern::changes
