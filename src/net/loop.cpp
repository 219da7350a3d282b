#include "net/loop.hpp"

#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <system_error>
#include <utility>

namespace cistern::net {
namespace {

thread_local const Loop* running_here = nullptr;

}  // namespace

// A byte from another thread ends the wait.
class Loop::Wakeup final : public Port {
  void on_input(std::string_view /*bytes*/, int /*error*/) override {}
  void on_room() override {}
};

Loop::Loop() : wakeup_(std::make_shared<Wakeup>()) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "socketpair");
  wakeup_->state.descriptor = ends[0];
  wakeup_sender_ = ends[1];
}

Loop::~Loop() { close(wakeup_sender_); }

void Loop::start(bool may_use_ring) {
  thread_ = std::thread([this, may_use_ring] {
    running_here = this;
    if (may_use_ring) driver_ = make_ring_driver();
    spdlog::debug("a thread serves clients by {}", driver_ ? "io_uring" : "epoll");
    if (!driver_) driver_ = make_epoll_driver();
    driver_->want_input(*wakeup_, true);
    while (!stopping_) {
      driver_->turn(!has_tasks_);
      if (has_tasks_) run_tasks();
    }
    driver_->close(*wakeup_);
    driver_.reset();
  });
}

void Loop::stop(std::function<void()> last) {
  if (!thread_.joinable()) return;
  post([this, last = std::move(last)] {
    last();
    stopping_ = true;
  });
  thread_.join();
}

void Loop::post(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  const bool is_first = !has_tasks_.exchange(true);
  lock.unlock();
  if (is_first && running_here != this) send(wakeup_sender_, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void Loop::run_tasks() {
  std::unique_lock lock(mutex_);
  const std::vector<std::function<void()>> tasks = std::exchange(tasks_, {});
  has_tasks_ = false;
  lock.unlock();
  for (const std::function<void()>& task : tasks) {
    if (!stopping_) task();
  }
}

}  // namespace cistern::net
