#include "net/driver.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace cistern::net {

Driver::Driver() : buffer_(std::size_t{64} << 10U) {}

int Driver::release(Port& port) {
  const int descriptor = forget(port);
  settle();
  return descriptor;
}

void Driver::close(Port& port) {
  if (port.state.descriptor >= 0) close_descriptor(forget(port));
}

void Driver::turn(bool may_wait) {
  deliver_events(may_wait);
  if (!leaving_.empty()) std::exchange(leaving_, {});
}

void Driver::close_descriptor(int descriptor) { ::close(descriptor); }

std::size_t Driver::send_now(Port& port, std::string_view bytes) {
  const ssize_t sent = ::send(port.state.descriptor, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  return note_sent(port, sent < 0 ? -errno : sent, bytes.size());
}

std::size_t Driver::note_sent(Port& port, std::ptrdiff_t result, std::size_t offered) {
  const std::size_t sent = std::max<std::ptrdiff_t>(result, 0);
  if (result < 0 && result != -EAGAIN) {
    port.state.broken = true;
    // Its owner may be waiting for a read to fail too.
    if (result != -EPIPE && result != -ECONNRESET) shutdown(port.state.descriptor, SHUT_RDWR);
  } else if (sent < offered) {
    port.state.blocked = port.state.was_blocked = true;
    watch(port);
  }
  return sent;
}

void Driver::receive_now(Port& port) {
  const ssize_t size = recv(port.state.descriptor, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
  if (size >= 0) return port.on_input({buffer_.data(), static_cast<std::size_t>(size)}, 0);
  if (errno != EAGAIN) port.on_input({}, errno);
}

void Driver::found_room(Port& port) {
  Port::State& state = port.state;
  state.blocked = false;
  if (!state.unsent.empty()) state.unsent = state.unsent.substr(send_now(port, state.unsent));
  if (!state.blocked) port.on_room();
  if (state.descriptor >= 0) watch(port);
}

void Driver::set_armed(Port& port, std::uint8_t armed) {
  Port::State& state = port.state;
  state.armed = armed;
  if (armed != 0 && !state.self) {
    state.self = port.shared_from_this();
    ++armed_ports_;
  } else if (armed == 0 && state.self) {
    leaving_.push_back(std::move(state.self));
    --armed_ports_;
  }
}

int Driver::forget(Port& port) {
  flush(port);
  port.state.wants_input = port.state.blocked = false;
  watch(port);
  return std::exchange(port.state.descriptor, -1);
}

}  // namespace cistern::net
