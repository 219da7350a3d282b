#include "refresh/scheduler.hpp"

#include <spdlog/spdlog.h>

#include <utility>

#include "catalog/loader.hpp"

namespace cistern::refresh {
namespace {

using namespace std::chrono_literals;
using Kind = session::Ending::Kind;
using std::chrono::milliseconds;

constexpr std::size_t max_wishes = 10'000;
constexpr std::size_t max_watches = 10'000;
constexpr std::size_t max_warmed = 100'000;
constexpr unsigned max_failures = 6;
constexpr auto first_retry = 100ms;
constexpr auto watch_interval = 50ms;
// Writes within this long of the first cost one query.
constexpr auto burst = 100ms;
constexpr auto chore_interval = 500ms;

milliseconds until(cache::Instant due) { return std::max(0ms, std::chrono::ceil<milliseconds>(due - Clock::now())); }

std::string id_of(std::uint64_t key) { return fmt::format("{:016x}", key); }

// As a client without special wishes would log in.
session::Account plain_account(const config::Backend& backend, const rules::Rule& rule) {
  constexpr std::uint8_t utf8mb4 = 45;
  session::Account account{
      *rule.user,
      rule.database.value_or(backend.engine == Engine::postgres ? catalog::home_database(backend) : backend.database)};
  if (backend.engine == Engine::mysql) std::tie(account.capabilities, account.collation) = std::pair(1U, utf8mb4);
  return account;
}

}  // namespace

void Scheduler::Inlet::renew(std::uint64_t key, session::Recipe recipe, cache::Instant due, cache::EntryPtr entry,
                             bool heeds_rows) {
  const std::scoped_lock lock(scheduler_.inbox_mutex_);
  if (scheduler_.wishes_.size() >= max_wishes) return void(++scheduler_.dropped_);
  scheduler_.wishes_.push_back({key, &backend_, std::move(recipe), due, std::move(entry), heeds_rows});
  scheduler_.wake_.notify_one();
}

Scheduler::Scheduler(const config::Settings& settings, std::vector<session::Backend*> backends, fleet::Hub* hub,
                     Run run)
    : settings_(settings), backends_(std::move(backends)), run_(std::move(run)) {
  for (session::Backend* backend : backends_) backend->refresher = &inlets_.emplace_back(*this, *backend);
  lanes_.push_back({make_memory_queue()});
  if (hub != nullptr) lanes_.push_back({make_redis_queue(*hub)});
  thread_ = std::jthread([this](const std::stop_token& stop) { loop(stop); });
}

Scheduler::Usage Scheduler::usage() {
  const std::scoped_lock lock(work_mutex_);
  Usage usage = counts_;
  for (const Lane& lane : lanes_) usage.queued += lane.queue->size();
  usage.running = running();
  usage.dropped = dropped_;
  return usage;
}

std::vector<Scheduler::DeadLetter> Scheduler::dead_letters() {
  const std::scoped_lock lock(work_mutex_);
  std::vector<DeadLetter> letters;
  for (const Lane& lane : lanes_) {
    for (const Job& job : lane.queue->dead_letters()) {
      const Work work = decode(job.payload, *users()).value_or(Work());
      letters.push_back(
          {work.backend, work.recipe.account.user, work.recipe.account.database, work.recipe.label, job.error});
    }
  }
  return letters;
}

void Scheduler::clear_dead_letters(bool retry) {
  const std::scoped_lock lock(work_mutex_);
  for (Lane& lane : lanes_) {
    std::vector<Job> jobs = lane.queue->dead_letters();
    lane.queue->clear_dead_letters();
    for (Job& job : jobs) job.delay = {};
    if (retry) put(lane, jobs);
  }
}

void Scheduler::loop(const std::stop_token& stop) {
  cache::Instant next_chores;
  cache::Instant next_check;
  for (cache::Instant wake_at; !stop.stop_requested();) {
    std::unique_lock inbox(inbox_mutex_);
    wake_.wait_until(inbox, stop, wake_at, [this] { return !wishes_.empty() || !finished_.empty(); });
    const std::vector<Wish> wishes = std::exchange(wishes_, {});
    std::vector<Finished> finished = std::exchange(finished_, {});
    inbox.unlock();

    const std::scoped_lock lock(work_mutex_);
    for (Finished& each : finished) settle(std::move(each));
    take_wishes(wishes);
    if (Clock::now() >= next_check) {
      check_watches();
      next_check = Clock::now() + watch_interval;
    }
    if (Clock::now() >= next_chores) {
      load_warm_queries();
      for (const Lane& lane : lanes_) {
        if (!lane.running.empty()) lane.queue->extend(std::vector(lane.running.begin(), lane.running.end()));
      }
      next_chores = Clock::now() + chore_interval;
    }
    wake_at = watches_.empty() ? next_chores : next_check;
    for (Lane& lane : lanes_) {
      start_jobs(lane);
      if (running() < settings_.refresh_jobs) wake_at = std::min(wake_at, lane.next_claim);
    }
  }
}

void Scheduler::put(Lane& lane, const std::vector<Job>& jobs) {
  dropped_ += lane.queue->put(jobs);
  for (const Job& job : jobs) lane.next_claim = std::min(lane.next_claim, Clock::now() + job.delay);
}

void Scheduler::take_wishes(const std::vector<Wish>& wishes) {
  std::vector<Job> own;
  std::vector<Job> shared;
  for (const Wish& wish : wishes) {
    const Job job{id_of(wish.key), encode({wish.backend->name, wish.recipe}, *users()), until(wish.due)};
    (wish.entry ? shared : own).push_back(job);
    if (!wish.entry || watches_.size() >= max_watches) continue;
    const cache::EntryPtr tags = cache::Entry::make({}, {}, {}, wish.entry->birth(), wish.entry->dependencies());
    watches_.insert_or_assign(wish.key, Watch{job, &wish.backend->versions, tags, wish.heeds_rows, wish.due});
  }
  put(lanes_.front(), own);
  put(shared_lane(), shared);
}

void Scheduler::check_watches() {
  std::vector<Job> outdated;
  std::erase_if(watches_, [&, now = Clock::now()](const auto& pair) {
    const Watch& watch = pair.second;
    if (now >= watch.due) return true;
    if (!cache::was_written(*watch.entry, *watch.versions, watch.heeds_rows)) return false;
    outdated.push_back({watch.job.id, watch.job.payload, burst});
    return true;
  });
  put(shared_lane(), outdated);
}

// Drivers differ in their settings and framing, so each kind that logs in gets entries of its own.
void Scheduler::load_warm_queries() {
  std::vector<Job> jobs;
  const std::shared_ptr<const rules::RuleSet> rules = backends_.front()->rules.current();
  for (const rules::Rule& rule : rules->rules()) {
    if (rule.warm.empty() || !rule.enabled) continue;
    for (std::size_t index = 0; index < backends_.size(); ++index) {
      const config::Backend& config = settings_.backends[index];
      if (rule.backend && rule.backend != config.name) continue;
      std::vector<session::Account> accounts = backends_[index]->logins->profiles.accounts();
      const session::Account plain = accounts.emplace_back(plain_account(config, rule));
      std::erase_if(accounts, [&](const session::Account& account) {
        return account.user != plain.user || account.database != plain.database;
      });
      for (const session::Account& account : accounts) {
        for (const std::string& text : rule.warm) {
          std::string payload = encode({config.name,
                                        {.account = account,
                                         .text = text,
                                         .max_age = rule.ttl,
                                         .label = "a warm query of rule " + rules::quote(rule.name)}},
                                       *users());
          const std::uint64_t key = cache::hash(payload);
          if (warmed_.size() < max_warmed && warmed_.insert(key).second)
            jobs.push_back({id_of(key), std::move(payload)});
        }
      }
    }
  }
  put(lanes_.front(), jobs);
}

void Scheduler::start_jobs(Lane& lane) {
  if (Clock::now() < lane.next_claim || running() >= settings_.refresh_jobs) return;
  Queue::Claimed claimed = lane.queue->claim(settings_.refresh_jobs - running());
  // Others add jobs too, and may die before they are due.
  lane.next_claim = Clock::now() + std::min<milliseconds>(claimed.next.value_or(chore_interval), chore_interval);
  for (Job& job : claimed.jobs) {
    if (!lane.running.insert(job.id).second) continue;
    std::optional<Work> work = decode(job.payload, *users());
    const auto backend = std::ranges::find(backends_, work ? work->backend : std::string(), &session::Backend::name);
    if (backend == backends_.end()) {
      settle({&lane, job, {Kind::failed, "the job is damaged, or its user's password has changed"}});
      continue;
    }
    run_(backend - backends_.begin(), std::move(work->recipe), [this, &lane, job](const session::Ending& ending) {
      const std::scoped_lock lock(inbox_mutex_);
      finished_.push_back({&lane, job, ending});
      wake_.notify_one();
    });
  }
}

// An outage is not the job's fault, and never makes it a dead letter.
void Scheduler::settle(Finished finished) {
  auto& [lane, job, ending] = finished;
  lane->running.erase(job.id);
  lane->next_claim = {};
  counts_.done += ending.kind == Kind::done ? 1 : 0;
  counts_.failed += ending.kind == Kind::failed ? 1 : 0;
  if (ending.kind == Kind::done) return lane->queue->settle(job, Queue::Verdict::done);
  job.delay = ending.kind == Kind::outage ? 500ms + milliseconds(cache::hash(job.id) % 500) : first_retry;
  if (ending.kind == Kind::failed) job.delay *= 1U << std::min(job.failures++, max_failures);
  job.error = ending.cause;
  if (job.failures >= max_failures)
    spdlog::warn("gave up a background query after {} failures: {}", job.failures, job.error);
  lane->queue->settle(job, job.failures >= max_failures ? Queue::Verdict::dead : Queue::Verdict::retry);
}

std::size_t Scheduler::running() const {
  std::size_t count = 0;
  for (const Lane& lane : lanes_) count += lane.running.size();
  return count;
}

}  // namespace cistern::refresh
