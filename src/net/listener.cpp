#include "net/listener.hpp"

#include <spdlog/spdlog.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <filesystem>
#include <utility>

#include "net/tune.hpp"

namespace cistern::net {
namespace {

constexpr std::chrono::milliseconds pause_after_error{100};
constexpr int most_refusals_in_a_turn = 1000;

Protocol::endpoint endpoint_of(asio::io_context& context, const config::Address& address) {
  if (!address.path.empty()) return asio::local::stream_protocol::endpoint(address.path);
  asio::ip::tcp::resolver resolver(context);
  return resolver.resolve(address.host, std::to_string(address.port), asio::ip::tcp::resolver::passive)
      .begin()
      ->endpoint();
}

// A process that was killed leaves its socket file behind.
void remove_if_dead(asio::io_context& context, const std::string& path, const Protocol::endpoint& endpoint) {
  ErrorCode error;
  if (std::filesystem::is_socket(path) &&
      Socket(context.get_executor()).connect(endpoint, error) == asio::error::connection_refused) {
    std::filesystem::remove(path);
  }
}

}  // namespace

Listener::Listener(asio::io_context& context, const config::Address& address, Handler handler)
    : endpoint_(endpoint_of(context, address)),
      acceptor_(context.get_executor()),
      offer_(asio::local::stream_protocol::endpoint(std::string(1, '\0') + "cistern offers port " +
                                                    std::to_string(address.port))),
      sign_(context.get_executor()),
      pause_(context),
      path_(address.path),
      handler_(std::move(handler)),
      reserve_(context.get_executor(), endpoint_.protocol()) {
  if (!path_.empty()) remove_if_dead(context, path_, endpoint_);
  bind();
  // As with the databases' own sockets, the directory decides who may connect.
  if (!path_.empty()) std::filesystem::permissions(path_, std::filesystem::perms::all);
  accept();
}

Listener::~Listener() { close(); }

// The kernel lets two sockets have one port if both allow it, but remembers that for as long as the port is in use. So
// the old process also gives a sign: an abstract socket, which like the port belongs to the network namespace.
void Listener::bind() {
  acceptor_.open(endpoint_.protocol());
  acceptor_.set_option(asio::socket_base::reuse_address(true));
  ErrorCode error;
  if (path_.empty() && !Socket(acceptor_.get_executor()).connect(offer_, error)) share_port();
  acceptor_.bind(endpoint_);
  // Each accepted socket inherits these options.
  tune(acceptor_.native_handle());
  acceptor_.non_blocking(true);
  acceptor_.listen();
}

void Listener::offer_port() {
  if (!path_.empty()) return;
  share_port();
  ErrorCode error;
  if (!sign_.open(offer_.protocol(), error) && !sign_.bind(offer_, error))
    std::ignore = sign_.listen(Acceptor::max_listen_connections, error);
}

void Listener::share_port() {
  const int allowed = 1;
  setsockopt(acceptor_.native_handle(), SOL_SOCKET, SO_REUSEPORT, &allowed, sizeof allowed);
}

// The kernel would reset those that it has queued.
void Listener::accept_last() {
  for (ErrorCode error; !error;) error = accept_one();
  close();
}

void Listener::close() {
  ErrorCode error;
  std::ignore = acceptor_.close(error);
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove(std::exchange(path_, {}), ignored);
}

// Asio's own accept would add each socket to this thread's epoll set, only for it to be taken out again.
ErrorCode Listener::accept_one() {
  const int descriptor = accept4(acceptor_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC);
  if (descriptor < 0) return {errno, boost::system::system_category()};
  handler_(endpoint_.protocol(), descriptor);
  return {};
}

void Listener::accept() {
  acceptor_.async_wait(Acceptor::wait_read, [this](ErrorCode error) {
    if (error == asio::error::operation_aborted || !acceptor_.is_open()) return;
    error = accept_one();
    if (!error || error == asio::error::would_block || error == asio::error::connection_aborted) {
      failing_ = false;
      return accept();
    }
    if (!std::exchange(failing_, true)) spdlog::warn("cannot accept a client: {}", error.message());
    if (error == asio::error::no_descriptors) {
      ErrorCode refused;
      std::ignore = reserve_.close(refused);
      for (int left = most_refusals_in_a_turn; left > 0 && !refused; --left) acceptor_.accept(refused);
      std::ignore = reserve_.open(endpoint_.protocol(), refused);
    }
    pause_.expires_after(pause_after_error);
    pause_.async_wait([this](ErrorCode cancelled) {
      if (!cancelled) accept();
    });
  });
}

}  // namespace cistern::net
