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
#include "catalog/notices.hpp"
#include "catalog/publisher.hpp"
#include "catalog/timing.hpp"

namespace cistern::catalog {

class Watcher {
 public:
  struct Options {
    std::string database;
    std::string subject;     // For the log.
    bool permanent = false;  // Watched even without users.
    bool in_the_way = true;  // An idle connection would block DROP DATABASE.
    Timing timing;
  };

  Watcher(Options options, cache::Versions& versions, MakeLoader make_loader);

  // Null once it has retired.
  std::shared_ptr<const Published> use();
  // The pointer shares the count of no user's.
  [[nodiscard]] std::shared_ptr<const Published> peek() const { return owner_; }
  void request(Change change, cache::Hold hold);
  // For a change made elsewhere. A database without users can wait for its next one.
  void refresh();
  // Brings the next poll forward.
  void hurry();
  bool await_load(std::function<void()> done);

  [[nodiscard]] bool is_permanent() const { return options_.permanent; }
  // Absent while it has users.
  [[nodiscard]] std::optional<Clock::time_point> unused_since() const;
  void retire() { thread_.request_stop(); }
  [[nodiscard]] bool finished() const { return finished_; }

 private:
  // Requests, merged.
  struct Work {
    bool requested = false;  // If not, it is a poll.
    Change change;
    cache::Hold hold;
    std::vector<std::function<void()>> waiters;
  };

  void run(const std::stop_token& stop);
  std::optional<Work> next_work(Loader& loader, const std::stop_token& stop);
  bool attempt(Loader& loader, const Work& work, const std::stop_token& stop);
  void schedule_poll(const Work& work, Clock::time_point began, bool found_news, bool incomplete);
  void finish(Work work, bool settled);
  void merge(Change change, cache::Hold hold);
  [[nodiscard]] bool has_users() const { return published_.use_count() > 1; }

  const Options options_;
  const MakeLoader make_loader_;
  const std::shared_ptr<Published> owner_ = std::make_shared<Published>();
  const std::shared_ptr<Published> published_{owner_.get(), [owner = owner_](Published*) {}};  // Users have copies.

  // The thread's own.
  Publisher publisher_;
  Notices notices_;
  PollPace pace_;
  Clock::time_point next_poll_;
  Clock::time_point earliest_poll_;
  Clock::time_point visit_ends_;

  mutable std::mutex mutex_;
  std::condition_variable_any wake_;
  Work pending_{.requested = true};
  bool loading_ = false;
  bool hurried_ = false;
  std::vector<std::function<void()>> load_waiters_;
  bool connected_ = false;
  bool retired_ = false;
  unsigned failures_ = 0;
  Clock::time_point retry_at_;
  Clock::time_point last_used_ = Clock::now();

  std::atomic<bool> finished_ = false;
  std::jthread thread_;
};

}  // namespace cistern::catalog
