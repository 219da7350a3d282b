// Level-triggered, with one read for each event, so that no read finds nothing and no socket starves another.
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <span>
#include <system_error>
#include <utility>

#include "net/driver.hpp"

namespace cistern::net {
namespace {

class EpollDriver final : public Driver {
 public:
  EpollDriver() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {
    if (epoll_ < 0) throw std::system_error(errno, std::generic_category(), "epoll_create1");
  }
  EpollDriver(const EpollDriver&) = delete;
  EpollDriver& operator=(const EpollDriver&) = delete;
  ~EpollDriver() override { ::close(epoll_); }

 private:
  void deliver_events(bool may_wait) override {
    may_wait = may_wait && refused_.empty();
    for (const auto& [port, error] : std::exchange(refused_, {})) {
      if (port->state.descriptor >= 0) port->on_input({}, error);
    }
    const int count = epoll_wait(epoll_, events_.data(), static_cast<int>(events_.size()), may_wait ? -1 : 0);
    for (const epoll_event& event : std::span(events_).first(std::max(count, 0))) {
      Port& port = *static_cast<Port*>(event.data.ptr);
      if (port.state.wants_input && event.events != EPOLLOUT) receive_now(port);
      if (port.state.blocked && event.events != EPOLLIN) found_room(port);
    }
  }

  void watch(Port& port) override {
    const Port::State& state = port.state;
    epoll_event event{(state.wants_input ? EPOLLIN : 0U) | (state.blocked ? EPOLLOUT : 0U), {.ptr = &port}};
    if (event.events == state.armed) return;
    // A socket that wants nothing would still report a hang-up, over and over.
    const int change = event.events == 0 ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;
    const bool failed = epoll_ctl(epoll_, state.armed == 0 ? EPOLL_CTL_ADD : change, state.descriptor, &event) != 0;
    if (failed && !std::exchange(port.state.broken, true)) refused_.emplace_back(port.shared_from_this(), errno);
    set_armed(port, static_cast<std::uint8_t>(event.events));
  }

  int epoll_;
  std::array<epoll_event, 128> events_{};
  // Ports that the kernel would not watch, as past fs.epoll.max_user_watches. No event will ever tell their owners.
  std::vector<std::pair<std::shared_ptr<Port>, int>> refused_;
};

}  // namespace

std::unique_ptr<Driver> make_epoll_driver() { return std::make_unique<EpollDriver>(); }

}  // namespace cistern::net
