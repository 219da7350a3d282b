#include "admin/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <utility>

namespace cistern::admin {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds login_timeout{10};
constexpr std::chrono::seconds send_timeout{60};
constexpr std::size_t read_size = std::size_t{16} << 10U;

bool may_retry(ssize_t result) { return result < 0 && (errno == EAGAIN || errno == EINTR); }

}  // namespace

Channel::Channel(int descriptor) : descriptor_(descriptor), deadline_(Clock::now() + login_timeout) {}

std::string Channel::read(std::size_t size) {
  flush();
  while (input_.size() < size) {
    if (!tls_) {
      // No more than is wanted, so that bytes which came in clear cannot pass for protected ones.
      input_ += receive(size - input_.size());
      continue;
    }
    const bool goes_on = tls_->receive(receive(read_size), input_);
    transmit(std::exchange(tls_->output(), {}));
    if (!goes_on && input_.size() < size) throw Hangup();
  }
  std::string bytes = input_.substr(0, size);
  input_.erase(0, size);
  return bytes;
}

void Channel::secure(const tls::Context& context) {
  flush();
  tls_.emplace(context);
}

std::string Channel::receive(std::size_t size) const {
  std::string bytes(std::min(size, read_size), '\0');
  for (;;) {
    await(POLLIN, deadline_);
    const ssize_t got = recv(descriptor_, bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (may_retry(got)) continue;
    if (got <= 0) throw Hangup();
    bytes.resize(got);
    return bytes;
  }
}

void Channel::skip(std::size_t size) {
  while (size > 0) size -= read(std::min(size, max_message)).size();
}

void Channel::write(std::string_view bytes) {
  output_.append(bytes);
  if (output_.size() > max_message) flush();
}

void Channel::flush() {
  if (tls_) {
    tls_->send(output_);
    output_ = std::exchange(tls_->output(), {});
  }
  transmit(std::exchange(output_, {}));
}

void Channel::transmit(std::string_view bytes) const {
  for (std::string_view rest = bytes; !rest.empty();) {
    await(POLLOUT, deadline_.value_or(Clock::now() + send_timeout));
    const ssize_t sent = send(descriptor_, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (may_retry(sent)) continue;
    if (sent < 0) throw Hangup();
    rest.remove_prefix(sent);
  }
}

void Channel::await(short events, std::optional<Clock::time_point> deadline) const {
  const auto left = deadline ? std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now()).count() : -1;
  pollfd wanted{descriptor_, events, 0};
  if ((deadline && left <= 0) || poll(&wanted, 1, static_cast<int>(left)) == 0) throw Hangup();
}

}  // namespace cistern::admin
