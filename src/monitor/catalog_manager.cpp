#include "monitor/catalog_manager.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <map>
#include <mutex>
#include <utility>

#include "catalog/problem_log.hpp"
#include "monitor/database_poller.hpp"
#include "monitor/orphan_write_monitor.hpp"
#include "protocol/hash.hpp"

namespace cistern::monitor {

// Which databases have a watcher.
class CatalogManager::Databases {
 public:
  Databases(config::Backend backend, invalidation::Versions& versions, Timing timing, catalog::MakeLoader make_loader)
      : backend_(std::move(backend)),
        versions_(versions),
        timing_(timing),
        make_loader_(std::move(make_loader)),
        problem_log_(backend_.name) {
    start(catalog::home_database(backend_));
  }

  ~Databases() {
    for (auto& [name, watcher] : watchers_) watcher->retire();
  }

  std::shared_ptr<const catalog::Published> watch(const std::string& database) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = find(database); found != watchers_.end()) {
      if (auto published = found->second->use()) return published;
      dismiss(found);
    }
    std::erase_if(leaving_, [](const auto& watcher) { return watcher->finished(); });
    if (watchers_.size() == timing_.max_databases && !make_room()) {
      problem_log_.report(
          {"more than " + std::to_string(timing_.max_databases) + " databases are in use; the rest are not cached"});
      return std::make_shared<const catalog::Published>();
    }
    // Nobody saw what happened to it meanwhile.
    if (once_watched_[bit(database)]) versions_.touch(std::array{invalidation::all_definitions});
    auto published = start(database).use();
    return published ? published : std::make_shared<const catalog::Published>();
  }

  void reload(const std::string& database, invalidation::SchemaChange change, invalidation::Hold hold) {
    const std::scoped_lock lock(mutex_);
    const auto found = find(database);
    if (change.privileges || change.anything) {
      for (auto other = watchers_.begin(); other != watchers_.end(); ++other) {
        if (other != found) other->second->refresh();
      }
    }
    if (found != watchers_.end()) found->second->request(std::move(change), std::move(hold));
  }

  void hurry(const std::string& database) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = find(database); found != watchers_.end()) found->second->hurry();
  }

  std::shared_ptr<const catalog::Published> peek(const std::string& database) {
    const std::scoped_lock lock(mutex_);
    const auto found = find(database);
    return found == watchers_.end() ? nullptr : found->second->peek();
  }

  std::vector<Watched> list() {
    const std::scoped_lock lock(mutex_);
    std::vector<Watched> all;
    for (const auto& [name, watcher] : watchers_) {
      const auto since = watcher->unused_since();
      all.push_back({name, watcher->peek(), watcher->is_permanent(),
                     since ? catalog::Clock::now() - *since : catalog::Clock::duration()});
    }
    return all;
  }

  void reload_all() {
    const std::scoped_lock lock(mutex_);
    for (auto& [name, watcher] : watchers_)
      watcher->request({.anything = true}, {versions_, std::array{invalidation::all_definitions}});
  }

  bool await_load(const std::string& database, std::function<void()> done) {
    const std::scoped_lock lock(mutex_);
    const auto found = find(database);
    return found != watchers_.end() && found->second->await_load(std::move(done));
  }

 private:
  using Watchers = std::map<std::string, std::unique_ptr<DatabasePoller>>;

  Watchers::iterator find(const std::string& database) {
    return backend_.engine == Engine::mysql ? watchers_.begin() : watchers_.find(database);
  }

  DatabasePoller& start(const std::string& database) {
    DatabasePoller::Options options{
        .database = database,
        .subject = database.empty() ? backend_.name : backend_.name + ", database " + database,
        .permanent = database == catalog::home_database(backend_),
        .in_the_way = backend_.engine == Engine::postgres,
        .timing = timing_};
    auto watcher = std::make_unique<DatabasePoller>(std::move(options), versions_, make_loader_);
    return *(watchers_[database] = std::move(watcher));
  }

  // Its thread is joined later, since the caller must not wait.
  void dismiss(Watchers::iterator watcher) {
    once_watched_.set(bit(watcher->first));
    watcher->second->retire();
    leaving_.push_back(std::move(watcher->second));
    watchers_.erase(watcher);
  }

  bool make_room() {
    const auto unused_since = [](const auto& entry) {
      constexpr auto never = catalog::Clock::time_point::max();
      return entry.second->is_permanent() ? never : entry.second->unused_since().value_or(never);
    };
    const auto oldest = std::ranges::min_element(watchers_, {}, unused_since);
    if (unused_since(*oldest) == catalog::Clock::time_point::max()) return false;
    dismiss(oldest);
    return true;
  }

  [[nodiscard]] std::size_t bit(const std::string& database) const {
    return protocol::hash(database) % once_watched_.size();
  }

  const config::Backend backend_;
  invalidation::Versions& versions_;
  const Timing timing_;
  const catalog::MakeLoader make_loader_;

  std::mutex mutex_;
  catalog::ProblemLog problem_log_;
  std::bitset<65536> once_watched_;  // By a hash of the name: a collision costs misses.
  Watchers watchers_;
  std::vector<std::unique_ptr<DatabasePoller>> leaving_;
};

CatalogManager::CatalogManager(const config::Backend& backend, invalidation::Versions& versions,
                               std::chrono::milliseconds poll)
    : CatalogManager(backend, versions, Timing{.poll = poll}, catalog::loaders(backend)) {}

CatalogManager::CatalogManager(const config::Backend& backend, invalidation::Versions& versions, Timing timing,
                               catalog::MakeLoader make_loader)
    : versions_(versions),
      databases_(std::make_unique<Databases>(backend, versions, timing, make_loader)),
      orphan_writes_(std::make_unique<OrphanWriteMonitor>(
          backend.name, versions, timing.call_grace,
          std::bind_front(std::move(make_loader), catalog::home_database(backend)),
          [databases = databases_.get(), engine = backend.engine](const catalog::ServerSession& session) {
            const std::shared_ptr<const catalog::Published> published = databases->peek(session.database);
            return tags_written_by(session, engine, published ? published->schema().get() : nullptr);
          },
          [databases = databases_.get()](const std::string& database, invalidation::Hold hold) {
            databases->reload(database, {.anything = true}, std::move(hold));
          })) {}

CatalogManager::~CatalogManager() = default;

std::shared_ptr<const catalog::Published> CatalogManager::watch(const std::string& database) {
  return databases_->watch(database);
}

void CatalogManager::reload(const std::string& database, invalidation::SchemaChange change, invalidation::Hold hold) {
  databases_->reload(database, std::move(change), std::move(hold));
}

bool CatalogManager::await_load(const std::string& database, std::function<void()> done) {
  return databases_->await_load(database, std::move(done));
}

std::shared_ptr<const catalog::Published> CatalogManager::peek(const std::string& database) {
  return databases_->peek(database);
}

void CatalogManager::on_unseen_writes(RunningWrites::Mark listener) {
  orphan_writes_->set_listener(std::move(listener));
}

void CatalogManager::hurry(const std::string& database) { databases_->hurry(database); }

std::vector<CatalogManager::Watched> CatalogManager::watched() const { return databases_->list(); }

void CatalogManager::doubt_everything() {
  outlive_running({versions_, std::array{invalidation::all_rows}});
  databases_->reload_all();
}

void CatalogManager::outlive_running(invalidation::Hold hold) { orphan_writes_->outlive_running(std::move(hold)); }

void CatalogManager::outlive(std::uint64_t server_connection, const std::string& database, invalidation::Hold hold) {
  orphan_writes_->outlive(server_connection, database, std::move(hold));
}

}  // namespace cistern::monitor
