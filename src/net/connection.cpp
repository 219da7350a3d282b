#include "net/connection.hpp"

#include <boost/asio/post.hpp>
#include <utility>

#include "net/dial.hpp"

namespace cistern::net {
namespace {

constexpr std::chrono::seconds farewell_timeout{10};
// So that one large result cannot keep the thread from its other connections.
constexpr int max_reads_in_a_turn = 4;

}  // namespace

Connection::Connection(Worker& worker, Route& route, Socket client, Seat seat)
    : worker_(worker),
      route_(route),
      seat_(std::move(seat)),
      client_{std::move(client)},
      server_{Socket(worker.context_.get_executor())} {}

void Connection::start() {
  place_ = worker_.connections_.insert(worker_.connections_.end(), shared_from_this());
  tune(client_.socket);
  note_time();
  cache::Waker waker = [executor = worker_.context_.get_executor(), weak = weak_from_this()] {
    asio::post(executor, [weak] {
      const std::shared_ptr<Connection> self = weak.lock();
      if (!self || !self->session_) return;
      self->note_time();
      self->session_->resume();
      self->advance();
    });
  };
  const auto make =
      route_.config.engine == Engine::postgres ? session::make_postgres_session : session::make_mysql_session;
  session_ = make(route_.desk, std::move(waker));
  if (!seat_) session_->fail(session::Fault::too_many_clients, "too many clients; see --max-clients");
  advance();
}

void Connection::tick(cache::Instant now) {
  route_.desk.now = now;
  if (!session_) {
    if (now > farewell_deadline_) close();
  } else if (session_->tick()) {
    shared_from_this()->advance();
  }
}

void Connection::close() {
  if (!client_.socket.is_open()) return;
  session_.reset();
  seat_.reset();
  ErrorCode ignored;
  std::ignore = client_.socket.close(ignored);
  std::ignore = server_.socket.close(ignored);
  worker_.connections_.erase(place_);
}

void Connection::describe(std::vector<session::Summary>& out) {
  if (session_) out.emplace_back(session_->summary()).address = peer_name(client_.socket);
}

void Connection::advance() {
  while (session_ && !session_->over()) {
    session::Session& session = *session_;
    const bool held_back = session.to_client().full() || session.to_server().full();
    if (!write(client_, session.to_client())) session.client_lost();
    // The server may have said why it closed, so let the read report it.
    if (server_.socket.is_open() && !write(server_, session.to_server())) session.to_server().clear();
    if (!held_back || session.to_client().full() || session.to_server().full()) break;
    session.resume();
  }
  if (session_ && session_->over()) end_session();
  if (!session_) {
    if (!client_.socket.is_open()) return;
    if (!write(client_, farewell_)) return close();
    if (farewell_.empty() && !std::exchange(client_.send_closed, true)) {
      ErrorCode ignored;
      std::ignore = client_.socket.shutdown(Socket::shutdown_send, ignored);
    }
    // Closing with input unread would reset the connection, and the client might never see the error.
    if (farewell_.empty()) read(client_);
    return;
  }

  if (session_->wants_server() && !std::exchange(dialled_, true)) dial_server();
  if (session_->wants_server_shutdown() && server_.socket.is_open() && session_->to_server().empty() &&
      !std::exchange(server_.send_closed, true)) {
    ErrorCode ignored;
    std::ignore = server_.socket.shutdown(Socket::shutdown_send, ignored);
  }
  if (wants_bytes(client_)) read(client_);
  if (wants_bytes(server_)) read(server_);
}

// Returns false if the peer is gone.
bool Connection::write(Side& side, session::Outbox& outbox) {
  while (!outbox.empty() && !side.awaiting_room) {
    ErrorCode error;
    const std::string_view bytes = outbox.front();
    outbox.consume(side.socket.write_some(asio::const_buffer(bytes.data(), bytes.size()), error));
    if (!error) continue;
    if (error != asio::error::would_block) return false;
    side.awaiting_room = true;
    side.socket.async_wait(Socket::wait_write, [self = shared_from_this(), &side](ErrorCode) {
      side.awaiting_room = false;
      self->note_time();
      self->advance();
    });
  }
  return true;
}

void Connection::read(Side& side) {
  if (std::exchange(side.reading, true)) return;
  side.socket.async_read_some(
      asio::mutable_buffer(side.buffer.data(), side.buffer.size()),
      [self = shared_from_this(), &side](ErrorCode error, std::size_t size) { self->on_read(side, error, size); });
}

void Connection::on_read(Side& side, ErrorCode error, std::size_t size) {
  side.reading = false;
  if (!session_) return error && &side == &client_ && farewell_.empty() ? close() : advance();
  note_time();
  if (!error) deliver(side, {side.buffer.data(), size});
  bool more = size == side.buffer.size();
  for (int reads = 0; more && !error && reads < max_reads_in_a_turn && wants_bytes(side); ++reads) {
    auto& buffer = worker_.read_buffer_;
    const std::size_t got = side.socket.read_some(asio::mutable_buffer(buffer.data(), buffer.size()), error);
    if (!error) deliver(side, {buffer.data(), got});
    more = got == buffer.size();
  }
  if (error && error != asio::error::would_block) {
    if (&side == &server_) {
      session_->server_closed();
    } else {
      error == asio::error::eof ? session_->client_ended() : session_->client_lost();
    }
  }
  advance();
}

void Connection::deliver(Side& side, std::string_view bytes) {
  &side == &client_ ? session_->client_sent(bytes) : session_->server_sent(bytes);
}

bool Connection::wants_bytes(const Side& side) const {
  return &side == &client_ ? session_->wants_client_bytes() : side.socket.is_open() && session_->wants_server_bytes();
}

void Connection::dial_server() {
  dial(worker_.context_, route_.config.server, [self = shared_from_this()](ErrorCode error, Socket socket) {
    if (!self->session_) return;
    self->note_time();
    if (error) {
      self->session_->fail(session::Fault::server_unreachable, "cannot reach the database: " + error.message());
    } else {
      self->server_.socket = std::move(socket);
      tune(self->server_.socket);
    }
    self->advance();
  });
}

void Connection::end_session() {
  farewell_ = std::move(session_->to_client());
  farewell_deadline_ = route_.desk.now + farewell_timeout;
  session_.reset();
  seat_.reset();
  ErrorCode ignored;
  std::ignore = server_.socket.close(ignored);
}

}  // namespace cistern::net
