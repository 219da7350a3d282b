// A thread that serves sockets, and runs the tasks that it is sent.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "net/driver.hpp"

namespace cistern::net {

class Loop {
 public:
  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  void start(bool may_use_ring);
  // `last` must close every port. It waits for the thread to end.
  void stop(std::function<void()> last);
  // From any thread.
  void post(std::function<void()> task);
  // From its own.
  Driver& driver() { return *driver_; }

 private:
  class Wakeup;

  void run_tasks();

  std::shared_ptr<Wakeup> wakeup_;
  int wakeup_sender_ = -1;
  std::unique_ptr<Driver> driver_;
  std::mutex mutex_;
  std::vector<std::function<void()>> tasks_;
  std::atomic<bool> has_tasks_{false};
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace cistern::net
