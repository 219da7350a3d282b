// How one thread waits for its sockets and moves their bytes.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace cistern::net {

// A connected socket. Its driver keeps it alive while it is watched, and until the end of that turn.
class Port : public std::enable_shared_from_this<Port> {
 public:
  Port() = default;
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  virtual ~Port() = default;

  // No bytes and no error is the end of the input. Some may still come after `wants_input` has been cleared.
  virtual void on_input(std::string_view bytes, int error) = 0;
  // It is no longer blocked.
  virtual void on_room() = 0;

  // Only a driver changes these.
  struct State {
    int descriptor = -1;
    bool wants_input = false;
    bool blocked = false;  // It takes no bytes until `on_room`.
    bool broken = false;
    bool was_blocked = false;
    std::uint8_t armed = 0;    // What the kernel has been asked for.
    std::uint32_t staged = 0;  // One more than its place among the turn's sends.
    std::string unsent;        // Taken, and then refused by the kernel.
    std::shared_ptr<Port> self;
  } state;
};

class Driver {
 public:
  Driver();
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  void want_input(Port& port, bool wanted) {
    if (port.state.wants_input == wanted) return;
    port.state.wants_input = wanted;
    watch(port);
  }
  // Returns how many it took. They may leave as late as the end of the turn.
  virtual std::size_t send(Port& port, std::string_view bytes) { return send_now(port, bytes); }
  // Hands the kernel all that `send` has taken, as far as it has room.
  virtual void flush(Port& /*port*/) {}
  // Gives up the descriptor, which another thread may then use.
  int release(Port& port);
  void close(Port& port);

  // Delivers events. It takes no timeout, since arming a timer for each wait would show in the cost of a hit.
  void turn(bool may_wait);

 protected:
  virtual void deliver_events(bool may_wait) = 0;
  // Asks the kernel for what the port now wants.
  virtual void watch(Port& port) = 0;
  // The kernel must have heard of `watch` before this returns or the descriptor is closed.
  virtual void settle() {}
  virtual void close_descriptor(int descriptor);

  std::size_t send_now(Port& port, std::string_view bytes);
  // Takes a result of send(2), or a negated error number.
  std::size_t note_sent(Port& port, std::ptrdiff_t result, std::size_t offered);
  void receive_now(Port& port);
  void found_room(Port& port);
  void set_armed(Port& port, std::uint8_t armed);
  [[nodiscard]] bool is_idle() const { return armed_ports_ == 0; }

 private:
  int forget(Port& port);

  std::vector<char> buffer_;
  std::vector<std::shared_ptr<Port>> leaving_;
  std::size_t armed_ports_ = 0;
};

std::unique_ptr<Driver> make_epoll_driver();
// Null where the kernel lacks or forbids io_uring. Only the thread that makes it may use it.
std::unique_ptr<Driver> make_ring_driver();

}  // namespace cistern::net
