#include "net/stream.hpp"

#include <utility>

#include "net/dial.hpp"

namespace cistern::net {
namespace {

// So that one large result cannot keep the thread from its other connections.
constexpr int max_reads_in_a_turn = 4;
constexpr std::size_t most_to_encrypt = std::size_t{64} << 10U;

}  // namespace

bool Stream::write(session::Outbox& outbox) {
  bool alive = true;
  while (alive && !awaiting_room_) {
    if (!flushed()) {
      tls_->output().erase(0, write_some(tls_->output(), alive));
    } else if (outbox.empty() || (tls_ && !tls_->established())) {
      break;
    } else if (tls_) {
      const std::string_view piece = outbox.front().substr(0, most_to_encrypt);
      tls_->send(piece);
      outbox.consume(piece.size());
    } else {
      outbox.consume(write_some(outbox.front(), alive));
    }
  }
  return alive && !(tls_ && input_ended_ && !tls_->established());
}

std::size_t Stream::write_some(std::string_view bytes, bool& alive) {
  ErrorCode error;
  const std::size_t size = socket_.write_some(asio::const_buffer(bytes.data(), bytes.size()), error);
  awaiting_room_ = error == asio::error::would_block;
  alive = !error || awaiting_room_;
  if (awaiting_room_) {
    socket_.async_wait(Socket::wait_write, [self = shared_from_this()](ErrorCode) {
      self->awaiting_room_ = false;
      if (self->is_open()) self->advance();
    });
  }
  return size;
}

void Stream::read() {
  if (reading_ || input_ended_ || !is_open() || !(wants_bytes() || (tls_ && !tls_->established()))) return;
  reading_ = true;
  socket_.async_read_some(
      asio::mutable_buffer(buffer_.data(), buffer_.size()),
      [self = shared_from_this()](ErrorCode error, std::size_t size) { self->on_read(error, size); });
}

void Stream::end_output() {
  ErrorCode ignored;
  if (flushed() && !std::exchange(output_ended_, true)) std::ignore = socket_.shutdown(Socket::shutdown_send, ignored);
}

void Stream::start_tls(const tls::Context& context, const std::string& host, session::Outbox& clear,
                       std::string_view early) {
  tls_ = std::make_unique<tls::Channel>(context, host);
  tls_->output().insert(0, clear.front());
  clear.clear();
  early_ = early;
}

void Stream::adopt(Socket socket) {
  socket_ = std::move(socket);
  is_local_ = !tune(socket_);
}

Stream::Parcel Stream::pack() {
  ErrorCode error;
  const int descriptor = socket_.release(error);
  return {error ? -1 : descriptor, is_local_, std::move(tls_)};
}

void Stream::unpack(Parcel parcel) {
  ErrorCode ignored;
  std::ignore = socket_.assign(Protocol(AF_UNSPEC, 0), parcel.descriptor, ignored);
  std::ignore = socket_.non_blocking(true, ignored);
  is_local_ = parcel.is_local;
  tls_ = std::move(parcel.tls);
}

void Stream::close_socket() {
  ErrorCode ignored;
  std::ignore = socket_.close(ignored);
}

void Stream::on_read(ErrorCode error, std::size_t size) {
  if (!is_open()) return;
  bool secure_end = !error && !deliver({buffer_.data(), size});
  bool more = size == buffer_.size();
  for (int reads = 0; more && !error && !secure_end && reads < max_reads_in_a_turn && is_open() && wants_bytes();
       ++reads) {
    const std::size_t got = socket_.read_some(asio::mutable_buffer(spare_.data(), spare_.size()), error);
    secure_end = !error && !deliver({spare_.data(), got});
    more = got == spare_.size();
  }
  reading_ = false;
  input_ended_ = secure_end || (error && error != asio::error::would_block);
  if (input_ended_ && is_open()) {
    const std::string cause = error == asio::error::eof ? std::string() : error.message();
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
