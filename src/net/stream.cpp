#include "net/stream.hpp"

#include <linux/sockios.h>
#include <netdb.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <system_error>
#include <utility>

#include "config/settings.hpp"
#include "net/tune.hpp"

namespace cistern::net {
namespace {

constexpr std::size_t most_to_encrypt = std::size_t{64} << 10U;

}  // namespace

bool Stream::write(session::Outbox& outbox) {
  if (outbox.empty() && !tls_) return is_open() && !state.broken;
  has_written_ |= !outbox.empty();
  while (is_open() && !state.broken && !state.blocked) {
    if (tls_ && !tls_->output().empty()) {
      tls_->output().erase(0, driver_.send(*this, tls_->output()));
    } else if (outbox.empty() || (tls_ && !tls_->established())) {
      break;
    } else if (tls_) {
      const std::string_view piece = outbox.front().substr(0, most_to_encrypt);
      tls_->send(piece);
      outbox.consume(piece.size());
    } else {
      outbox.consume(driver_.send(*this, outbox.front()));
    }
  }
  return is_open() && !state.broken && !has_failed_handshake();
}

void Stream::read() {
  if (is_open()) driver_.want_input(*this, !input_ended_ && (wants_bytes() || (tls_ && !tls_->established())));
}

bool Stream::flush() {
  driver_.flush(*this);
  return state.broken || (state.unsent.empty() && (!tls_ || tls_->output().empty()));
}

bool Stream::is_delivered() const {
  int unacknowledged = 0;
  return is_local_ || ioctl(state.descriptor, SIOCOUTQ, &unacknowledged) != 0 || unacknowledged == 0;
}

bool Stream::peer_hung_up() const {
  pollfd request{.fd = state.descriptor, .events = POLLRDHUP, .revents = 0};
  return poll(&request, 1, 0) > 0;
}

void Stream::end_output() {
  if (flush() && !std::exchange(output_ended_, true)) shutdown(state.descriptor, SHUT_WR);
}

void Stream::start_tls(std::unique_ptr<tls::Channel> channel, session::Outbox& clear, std::string_view early) {
  tls_ = std::move(channel);
  tls_->output().insert(0, clear.front());
  clear.clear();
  early_ = early;
}

// The kernel's limit on silence also ends a connection whose peer answers but does not read, as a client in the middle
// of a large result may not, or a server that waits for a lock. So it is lifted for as long as that lasts.
void Stream::watch_window(std::chrono::steady_clock::time_point now) {
  constexpr std::chrono::seconds interval{5};
  if (is_local_ || !is_open() || now < next_window_check_ || (!has_written_ && !has_closed_window_)) return;
  next_window_check_ = now + interval;
  int unsent = 0;
  int unacknowledged = 0;
  ioctl(state.descriptor, SIOCOUTQNSD, &unsent);
  if (unsent > 0) ioctl(state.descriptor, SIOCOUTQ, &unacknowledged);
  has_written_ = unsent > 0;
  // Bytes wait, though all that have left were acknowledged.
  const bool is_closed = unsent > 0 && unacknowledged == unsent;
  if (std::exchange(has_closed_window_, is_closed) != is_closed)
    limit_silence(state.descriptor, is_closed ? std::chrono::seconds() : longest_silence);
}

Stream::DetachedSocket Stream::pack() {
  if (!is_open() || !flush()) return {};
  return {driver_.release(*this), is_local_, std::move(tls_)};
}

void Stream::adopt(DetachedSocket detached) {
  state.descriptor = detached.descriptor;
  is_local_ = detached.is_local;
  tls_ = std::move(detached.tls);
}

std::string Stream::peer_name() const {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (is_local_ || getpeername(state.descriptor, address, &size) != 0 ||
      getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV) !=
          0)
    return "local";
  return config::to_string({host.data(), static_cast<std::uint16_t>(std::stoi(port.data()))});
}

void Stream::on_input(std::string_view bytes, int error) {
  guard([&] { take_input(bytes, error); });
}

void Stream::end_for_lack_of_memory() {
  abandon();
  spdlog::error("out of memory, so a connection was closed");
}

void Stream::take_input(std::string_view bytes, int error) {
  if (input_ended_) return;
  const bool secure_end = !bytes.empty() && !deliver(bytes);
  input_ended_ = secure_end || bytes.empty();
  if (input_ended_ && is_open()) {
    read();
    const std::string cause = error == 0 ? std::string() : std::generic_category().message(error);
    on_end(secure_end ? (tls_->error().empty() ? "" : "TLS: " + tls_->error()) : cause);
  }
  advance();
}

bool Stream::deliver(std::string_view bytes) {
  if (!tls_) {
    on_bytes(bytes);
    return early_.empty() || deliver(std::exchange(early_, {}));
  }
  thread_local std::string plain;
  plain.clear();
  const bool alive = tls_->receive(bytes, plain);
  if (!plain.empty()) on_bytes(plain);
  return alive;
}

}  // namespace cistern::net
