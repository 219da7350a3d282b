// Keeps one database's schema current, on a thread of its own. The public members are safe from any thread.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "catalog/loader.hpp"
#include "catalog/problem_log.hpp"
#include "monitor/publisher.hpp"
#include "monitor/timing.hpp"

namespace cistern::monitor {

class DatabasePoller {
 public:
  struct Options {
    std::string database;
    std::string subject;     // For the log.
    bool permanent = false;  // Watched even without users.
    bool in_the_way = true;  // An idle connection would block DROP DATABASE.
    Timing timing;
  };

  DatabasePoller(Options options, invalidation::Versions& versions, catalog::MakeLoader make_loader);

  // Null once the poller has stopped for lack of clients.
  std::shared_ptr<const catalog::Published> use();
  // The result does not count as a use of the database.
  [[nodiscard]] std::shared_ptr<const catalog::Published> peek() const { return owner_; }
  void request(invalidation::SchemaChange change, invalidation::Hold hold);
  // For a change made elsewhere. A database without users can wait for its next one.
  void refresh();
  // Brings the next poll forward.
  void hurry();
  bool await_load(std::function<void()> done);

  [[nodiscard]] bool is_permanent() const { return options_.permanent; }
  // Absent while it has users.
  [[nodiscard]] std::optional<catalog::Clock::time_point> unused_since() const;
  void retire() { thread_.request_stop(); }
  [[nodiscard]] bool finished() const { return finished_; }

 private:
  // Requests, merged.
  struct Work {
    bool requested = false;  // If not, it is a poll.
    invalidation::SchemaChange change;
    invalidation::Hold hold;
    std::vector<std::function<void()>> waiters;
  };

  void run(const std::stop_token& stop);
  std::optional<Work> next_work(catalog::Loader& loader, const std::stop_token& stop);
  bool attempt(catalog::Loader& loader, const Work& work, const std::stop_token& stop);
  void schedule_poll(const Work& work, catalog::Clock::time_point began, bool found_news, bool incomplete);
  void finish(Work work, bool settled);
  void merge(invalidation::SchemaChange change, invalidation::Hold hold);
  [[nodiscard]] bool has_users() const { return published_.use_count() > 1; }

  const Options options_;
  const catalog::MakeLoader make_loader_;
  const std::shared_ptr<catalog::Published> owner_ = std::make_shared<catalog::Published>();
  const std::shared_ptr<catalog::Published> published_{
      owner_.get(), [owner = owner_](catalog::Published*) {}};  // Each client of the database holds a copy.

  // The thread's own.
  Publisher publisher_;
  catalog::ProblemLog problem_log_;
  PollPace pace_;
  catalog::Clock::time_point next_poll_;
  catalog::Clock::time_point earliest_poll_;
  catalog::Clock::time_point visit_ends_;

  mutable std::mutex mutex_;
  std::condition_variable_any wake_;
  Work pending_{.requested = true};
  bool loading_ = false;
  bool hurried_ = false;
  std::vector<std::function<void()>> load_waiters_;
  bool connected_ = false;
  bool retired_ = false;
  unsigned failures_ = 0;
  catalog::Clock::time_point retry_at_;
  catalog::Clock::time_point last_used_ = catalog::Clock::now();

  std::atomic<bool> finished_ = false;
  std::jthread thread_;
};

}  // namespace cistern::monitor
