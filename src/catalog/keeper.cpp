#include "catalog/keeper.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <map>
#include <mutex>
#include <utility>

#include "cache/hash.hpp"
#include "catalog/notices.hpp"
#include "catalog/vigil.hpp"
#include "catalog/watcher.hpp"

namespace cistern::catalog {

// Which databases have a watcher.
class Keeper::Databases {
 public:
  Databases(config::Backend backend, cache::Versions& versions, Timing timing, MakeLoader make_loader)
      : backend_(std::move(backend)),
        versions_(versions),
        timing_(timing),
        make_loader_(std::move(make_loader)),
        notices_(backend_.name) {
    start(home_database(backend_));
  }

  ~Databases() {
    for (auto& [name, watcher] : watchers_) watcher->retire();
  }

  std::shared_ptr<const Published> watch(const std::string& database) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = find(database); found != watchers_.end()) {
      if (auto published = found->second->use()) return published;
      dismiss(found);
    }
    std::erase_if(leaving_, [](const auto& watcher) { return watcher->finished(); });
    if (watchers_.size() == max_databases && !make_room()) {
      notices_.report(
          {"more than " + std::to_string(max_databases) + " databases are in use; the rest are not cached"});
      return std::make_shared<const Published>();
    }
    // Nobody saw what happened to it meanwhile.
    if (once_watched_[bit(database)]) versions_.touch(std::array{cache::all_definitions});
    auto published = start(database).use();
    return published ? published : std::make_shared<const Published>();
  }

  void reload(const std::string& database, Change change, cache::Hold hold) {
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

  std::shared_ptr<const Published> peek(const std::string& database) {
    const std::scoped_lock lock(mutex_);
    const auto found = find(database);
    return found == watchers_.end() ? nullptr : found->second->peek();
  }

  std::vector<Watched> list() {
    const std::scoped_lock lock(mutex_);
    std::vector<Watched> all;
    for (const auto& [name, watcher] : watchers_) {
      const auto since = watcher->unused_since();
      all.push_back(
          {name, watcher->peek(), watcher->is_permanent(), since ? Clock::now() - *since : Clock::duration()});
    }
    return all;
  }

  void reload_all() {
    const std::scoped_lock lock(mutex_);
    for (auto& [name, watcher] : watchers_)
      watcher->request({.anything = true}, {versions_, std::array{cache::all_definitions}});
  }

  bool await_load(const std::string& database, std::function<void()> done) {
    const std::scoped_lock lock(mutex_);
    const auto found = find(database);
    return found != watchers_.end() && found->second->await_load(std::move(done));
  }

 private:
  using Watchers = std::map<std::string, std::unique_ptr<Watcher>>;

  Watchers::iterator find(const std::string& database) {
    return backend_.engine == Engine::mysql ? watchers_.begin() : watchers_.find(database);
  }

  Watcher& start(const std::string& database) {
    Watcher::Options options{.database = database,
                             .subject = database.empty() ? backend_.name : backend_.name + ", database " + database,
                             .permanent = database == home_database(backend_),
                             .in_the_way = backend_.engine == Engine::postgres,
                             .timing = timing_};
    auto watcher = std::make_unique<Watcher>(std::move(options), versions_, make_loader_);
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
      constexpr auto never = Clock::time_point::max();
      return entry.second->is_permanent() ? never : entry.second->unused_since().value_or(never);
    };
    const auto oldest = std::ranges::min_element(watchers_, {}, unused_since);
    if (unused_since(*oldest) == Clock::time_point::max()) return false;
    dismiss(oldest);
    return true;
  }

  [[nodiscard]] std::size_t bit(const std::string& database) const {
    return cache::hash(database) % once_watched_.size();
  }

  const config::Backend backend_;
  cache::Versions& versions_;
  const Timing timing_;
  const MakeLoader make_loader_;

  std::mutex mutex_;
  Notices notices_;
  std::bitset<65536> once_watched_;  // By a hash of the name: a collision costs misses.
  Watchers watchers_;
  std::vector<std::unique_ptr<Watcher>> leaving_;
};

Keeper::Keeper(const config::Backend& backend, cache::Versions& versions, std::chrono::milliseconds poll)
    : Keeper(backend, versions, Timing{.poll = poll}, loaders(backend)) {}

Keeper::Keeper(const config::Backend& backend, cache::Versions& versions, Timing timing, MakeLoader make_loader)
    : databases_(std::make_unique<Databases>(backend, versions, timing, make_loader)),
      vigil_(std::make_unique<Vigil>(backend.name, versions, timing.call_grace,
                                     std::bind_front(std::move(make_loader), home_database(backend)),
                                     [databases = databases_.get()](const std::string& database, cache::Hold hold) {
                                       databases->reload(database, {.anything = true}, std::move(hold));
                                     })) {}

Keeper::~Keeper() = default;

std::shared_ptr<const Published> Keeper::watch(const std::string& database) { return databases_->watch(database); }

void Keeper::reload(const std::string& database, Change change, cache::Hold hold) {
  databases_->reload(database, std::move(change), std::move(hold));
}

bool Keeper::await_load(const std::string& database, std::function<void()> done) {
  return databases_->await_load(database, std::move(done));
}

std::shared_ptr<const Published> Keeper::peek(const std::string& database) { return databases_->peek(database); }

void Keeper::hurry(const std::string& database) { databases_->hurry(database); }

std::vector<Keeper::Watched> Keeper::watched() const { return databases_->list(); }

void Keeper::doubt_everything() {
  vigil_->start_over();
  databases_->reload_all();
}

void Keeper::outlive(std::uint64_t server_connection, const std::string& database, cache::Hold hold) {
  vigil_->outlive(server_connection, database, std::move(hold));
}

}  // namespace cistern::catalog
