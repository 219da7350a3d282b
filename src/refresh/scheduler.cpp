#include "refresh/scheduler.hpp"

#include <spdlog/spdlog.h>

#include <utility>

#include "catalog/loader.hpp"

namespace cistern::refresh {
namespace {

using namespace std::chrono_literals;
using Kind = policy::RefreshResult::Kind;
using std::chrono::milliseconds;

constexpr std::size_t max_renewals = 10'000;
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

policy::Account plain_account(const config::Backend& backend, const rules::Rule& rule) {
  const std::string usual = backend.engine == Engine::postgres ? catalog::home_database(backend) : backend.database;
  return policy::plain_account(backend.engine, *rule.user, rule.database.value_or(usual));
}

}  // namespace

void Scheduler::BackendRefresher::renew(std::uint64_t key, policy::RefreshRequest request, cache::Instant due,
                                        cache::EntryPtr entry, bool heeds_rows) {
  const std::scoped_lock lock(scheduler_.inbox_mutex_);
  if (scheduler_.renewals_.size() >= max_renewals) return void(++scheduler_.dropped_);
  scheduler_.renewals_.push_back({key, &backend_, std::move(request), due, std::move(entry), heeds_rows});
  scheduler_.wake_.notify_one();
}

Scheduler::Scheduler(const config::Settings& settings, std::vector<policy::Backend*> backends,
                     std::vector<pool::Logins*> logins, fleet::Hub* hub, Run run)
    : settings_(settings), backends_(std::move(backends)), logins_(std::move(logins)), run_(std::move(run)) {
  for (policy::Backend* backend : backends_) backend->refresher = &refreshers_.emplace_back(*this, *backend);
  sources_.push_back({make_memory_queue()});
  if (hub != nullptr) sources_.push_back({make_redis_queue(*hub)});
  thread_ = std::jthread([this](const std::stop_token& stop) { loop(stop); });
}

Scheduler::Usage Scheduler::usage() {
  const std::scoped_lock lock(work_mutex_);
  Usage usage = counts_;
  for (const Source& source : sources_) usage.queued += source.queue->size();
  usage.running = running();
  usage.dropped = dropped_;
  return usage;
}

std::vector<Scheduler::DeadLetter> Scheduler::dead_letters() {
  const std::scoped_lock lock(work_mutex_);
  std::vector<DeadLetter> letters;
  for (const Source& source : sources_) {
    for (const Job& job : source.queue->dead_letters()) {
      const Work work = decode(job.payload, key_of_).value_or(Work());
      letters.push_back(
          {work.backend, work.request.account.user, work.request.account.database, work.request.label, job.error});
    }
  }
  return letters;
}

void Scheduler::clear_dead_letters(bool retry) {
  const std::scoped_lock lock(work_mutex_);
  for (Source& source : sources_) {
    std::vector<Job> jobs = source.queue->dead_letters();
    source.queue->clear_dead_letters();
    for (Job& job : jobs) job.delay = {};
    if (retry) put(source, jobs);
  }
}

void Scheduler::loop(const std::stop_token& stop) {
  cache::Instant next_chores;
  cache::Instant next_check;
  for (cache::Instant wake_at; !stop.stop_requested();) {
    std::unique_lock inbox(inbox_mutex_);
    wake_.wait_until(inbox, stop, wake_at, [this] { return !renewals_.empty() || !finished_.empty(); });
    const std::vector<Renewal> renewals = std::exchange(renewals_, {});
    std::vector<Finished> finished = std::exchange(finished_, {});
    inbox.unlock();

    const std::scoped_lock lock(work_mutex_);
    for (Finished& each : finished) settle(std::move(each));
    take_renewals(renewals);
    if (Clock::now() >= next_check) {
      check_watches();
      next_check = Clock::now() + watch_interval;
    }
    if (Clock::now() >= next_chores) {
      load_warm_queries();
      for (const Source& source : sources_) {
        if (!source.running.empty()) source.queue->extend(std::vector(source.running.begin(), source.running.end()));
      }
      next_chores = Clock::now() + chore_interval;
    }
    wake_at = watches_.empty() ? next_chores : next_check;
    for (Source& source : sources_) {
      start_jobs(source);
      if (running() < settings_.refresh_jobs) wake_at = std::min(wake_at, source.next_claim);
    }
  }
}

void Scheduler::put(Source& source, const std::vector<Job>& jobs) {
  dropped_ += source.queue->put(jobs);
  for (const Job& job : jobs) source.next_claim = std::min(source.next_claim, Clock::now() + job.delay);
}

void Scheduler::take_renewals(const std::vector<Renewal>& renewals) {
  std::vector<Job> own;
  std::vector<Job> shared;
  for (const Renewal& renewal : renewals) {
    const Job job{id_of(renewal.key), encode({renewal.backend->name, renewal.request}, key_of_), until(renewal.due)};
    (renewal.entry ? shared : own).push_back(job);
    if (!renewal.entry || watches_.size() >= max_watches) continue;
    const cache::EntryPtr tags =
        cache::Entry::make({}, {}, {}, renewal.entry->snapshot_time(), renewal.entry->dependencies());
    watches_.insert_or_assign(renewal.key,
                              Watch{job, &renewal.backend->versions, tags, renewal.heeds_rows, renewal.due});
  }
  put(sources_.front(), own);
  put(shared_source(), shared);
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
  put(shared_source(), outdated);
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
      std::vector<policy::Account> accounts = logins_[index]->account_states.accounts();
      const policy::Account plain = accounts.emplace_back(plain_account(config, rule));
      std::erase_if(accounts, [&](const policy::Account& account) {
        return account.user != plain.user || account.database != plain.database;
      });
      for (const policy::Account& account : accounts) {
        for (const std::string& text : rule.warm) {
          std::string payload = encode({config.name,
                                        {.account = account,
                                         .text = text,
                                         .max_age = rule.ttl,
                                         .label = "a warm query of rule " + rules::quote(rule.name)}},
                                       key_of_);
          const std::uint64_t key = protocol::hash(payload);
          if (warmed_.size() < max_warmed && warmed_.insert(key).second)
            jobs.push_back({id_of(key), std::move(payload)});
        }
      }
    }
  }
  put(sources_.front(), jobs);
}

void Scheduler::start_jobs(Source& source) {
  if (Clock::now() < source.next_claim || running() >= settings_.refresh_jobs) return;
  Queue::Claimed claimed = source.queue->claim(settings_.refresh_jobs - running());
  // Others add jobs too, and may die before they are due.
  source.next_claim = Clock::now() + std::min<milliseconds>(claimed.next.value_or(chore_interval), chore_interval);
  for (Job& job : claimed.jobs) {
    if (!source.running.insert(job.id).second) continue;
    std::optional<Work> work = decode(job.payload, key_of_);
    const auto backend = std::ranges::find(backends_, work ? work->backend : std::string(), &policy::Backend::name);
    if (backend == backends_.end()) {
      settle({&source, job, {Kind::failed, "the job is damaged, or its user's password has changed"}});
      continue;
    }
    run_(backend - backends_.begin(), std::move(work->request),
         [this, &source, job](const policy::RefreshResult& result) {
           const std::scoped_lock lock(inbox_mutex_);
           finished_.push_back({&source, job, result});
           wake_.notify_one();
         });
  }
}

// An outage is not the job's fault, and never makes it a dead letter.
void Scheduler::settle(Finished finished) {
  auto& [source, job, result] = finished;
  source->running.erase(job.id);
  source->next_claim = {};
  counts_.done += result.kind == Kind::done ? 1 : 0;
  counts_.failed += result.kind == Kind::failed ? 1 : 0;
  if (result.kind == Kind::done) return source->queue->settle(job, Queue::Verdict::done);
  job.delay = result.kind == Kind::outage ? 500ms + milliseconds(protocol::hash(job.id) % 500) : first_retry;
  if (result.kind == Kind::failed) job.delay *= 1U << std::min(job.failures++, max_failures);
  job.error = result.cause;
  if (job.failures >= max_failures)
    spdlog::warn("gave up a background query after {} failures: {}", job.failures, job.error);
  source->queue->settle(job, job.failures >= max_failures ? Queue::Verdict::dead : Queue::Verdict::retry);
}

std::string Scheduler::signing_key(const Work& work) const {
  const auto backend = std::ranges::find(backends_, work.backend, &policy::Backend::name);
  if (backend == backends_.end()) return {};
  const auto user = logins_[backend - backends_.begin()]->directory.wait_for(work.request.account.user).user;
  return user ? user->signing_key : std::string();
}

std::size_t Scheduler::running() const {
  std::size_t count = 0;
  for (const Source& source : sources_) count += source.running.size();
  return count;
}

}  // namespace cistern::refresh
