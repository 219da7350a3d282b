#include "admin/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

namespace cistern::admin {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds login_timeout{10};
constexpr std::chrono::seconds send_timeout{60};

bool may_retry(ssize_t result) { return result < 0 && (errno == EAGAIN || errno == EINTR); }

}  // namespace

Channel::Channel(int descriptor) : descriptor_(descriptor), deadline_(Clock::now() + login_timeout) {}

std::string Channel::read(std::size_t size) {
  flush();
  std::string bytes(size, '\0');
  for (std::size_t done = 0; done < size;) {
    await(POLLIN, deadline_);
    const ssize_t got = recv(descriptor_, bytes.data() + done, size - done, MSG_DONTWAIT);
    if (may_retry(got)) continue;
    if (got <= 0) throw Hangup();
    done += got;
  }
  return bytes;
}

void Channel::skip(std::size_t size) {
  while (size > 0) size -= read(std::min(size, max_message)).size();
}

void Channel::write(std::string_view bytes) {
  output_.append(bytes);
  if (output_.size() > max_message) flush();
}

void Channel::flush() {
  for (std::string_view rest = output_; !rest.empty();) {
    await(POLLOUT, deadline_.value_or(Clock::now() + send_timeout));
    const ssize_t sent = send(descriptor_, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (may_retry(sent)) continue;
    if (sent < 0) throw Hangup();
    rest.remove_prefix(sent);
  }
  output_.clear();
}

void Channel::await(short events, std::optional<Clock::time_point> deadline) const {
  const auto left = deadline ? std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now()).count() : -1;
  pollfd wanted{descriptor_, events, 0};
  if ((deadline && left <= 0) || poll(&wanted, 1, static_cast<int>(left)) == 0) throw Hangup();
}

}  // namespace cistern::admin
