// Decides which change feeds a backend has: one for each PostgreSQL database in use, or one for a MySQL server. The
// public members are safe from any thread.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "catalog/inspect.hpp"
#include "changes/feed.hpp"
#include "fleet/hub.hpp"

namespace cistern::changes {

struct FeedStatus {
  enum class State : std::uint8_t {
    starting,
    following,
    failed,
    unavailable,  // Hits go on without it.
    elsewhere,    // Another instance runs the feed.
  };

  // As the console shows it.
  [[nodiscard]] std::string state_name() const;

  std::string database;
  State state = State::starting;
  std::optional<std::chrono::milliseconds> lag;
  std::string error;
  std::string unfollowed;
};

class Follower {
 public:
  // `hub` is null for a lone instance.
  Follower(const config::Backend& config, const config::Settings& settings, policy::Backend& backend,
           monitor::CatalogManager& catalog_manager, fleet::Hub* hub);
  ~Follower();

  [[nodiscard]] const std::string& backend() const { return context_.config.name; }
  [[nodiscard]] std::vector<FeedStatus> status() const;
  [[nodiscard]] std::uint64_t unpredicted_commits() const { return context_.unpredicted_commits; }

  // As `Backend::start_feed` and `Backend::stop_feeds`.
  bool start_feed(const std::string& database);
  bool stop_feeds(const std::string& database, std::function<void()> done);

 private:
  struct Database {
    std::shared_ptr<const catalog::Published> published;
    Clock::time_point since;     // It came into use, and had a schema.
    std::unique_ptr<Feed> feed;  // Null unless this instance follows it.
    Clock::time_point last_election;
    Clock::time_point next_announcement;
  };

  void supervise(const std::stop_token& stop);
  void list_databases();
  void retry_on_new_server(const std::string& name, Database& database);
  void check_setup(const std::stop_token& stop);
  void count_feeds();
  void assign_duty(const std::string& name, Database& database);
  void give_up_if_blocked(const std::string& name, Database& database) const;
  void end_feed(const std::string& name, Database& database);
  void make_way_for_drops(const std::stop_token& stop);

  FeedContext context_;
  fleet::Hub* const hub_;
  Clock::time_point next_setup_check_;
  unsigned setup_checks_ = 0;
  std::size_t starting_ = 0;

  // The thread changes these under the lock, and reads them without.
  mutable std::mutex mutex_;
  std::map<std::string, Database> databases_;
  std::string obstacle_;                              // What keeps any feed of the server from starting.
  std::string shortage_;                              // What keeps one more from starting.
  std::map<std::string, Clock::time_point> dropped_;  // Each is left alone until then.

  std::condition_variable_any wake_;
  bool hurried_ = false;
  std::vector<std::pair<std::string, std::function<void()>>> drops_;
  std::jthread thread_;
};

// One line that says what bounds a write that goes around Cistern. `obstacle` is empty if the feed runs.
std::string outside_writes_bound(config::FeedMode mode, const std::string& obstacle);

// For `cistern check`.
catalog::Finding inspect(const config::Backend& backend, const config::Settings& settings);

}  // namespace cistern::changes
