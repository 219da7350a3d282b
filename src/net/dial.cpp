#include "net/dial.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/steady_timer.hpp>
#include <deque>
#include <memory>
#include <utility>

namespace cistern::net {
namespace {

constexpr std::chrono::seconds dial_timeout{10};
// An address that drops packets must leave time for the next.
constexpr std::chrono::seconds address_timeout{3};

class Dialler : public std::enable_shared_from_this<Dialler> {
 public:
  Dialler(asio::io_context& context, std::function<void(ErrorCode, Socket)> done)
      : socket_(context.get_executor()),
        resolver_(context),
        timer_(context, dial_timeout),
        address_timer_(context),
        done_(std::move(done)) {}

  void start(const config::Address& address) {
    timer_.async_wait([self = shared_from_this()](ErrorCode error) {
      if (!error) self->finish(asio::error::timed_out);
    });
    ErrorCode not_numeric;
    const asio::ip::address numeric = asio::ip::make_address(address.host, not_numeric);
    if (!address.path.empty()) {
      endpoints_.emplace_back(asio::local::stream_protocol::endpoint(address.path));
    } else if (!not_numeric) {
      endpoints_.emplace_back(asio::ip::tcp::endpoint(numeric, address.port));
    } else {
      return resolve(address);
    }
    try_next({});
  }

 private:
  // A name is resolved for each connection, since a failover often moves it.
  void resolve(const config::Address& address) {
    resolver_.async_resolve(address.host, std::to_string(address.port),
                            [self = shared_from_this()](ErrorCode error, const auto& results) {
                              for (const auto& result : results) self->endpoints_.emplace_back(result.endpoint());
                              self->try_next(error);
                            });
  }

  void try_next(ErrorCode last_error) {
    if (endpoints_.empty() || !done_) return finish(last_error);
    socket_ = Socket(socket_.get_executor());
    socket_.async_connect(endpoints_.front(), [self = shared_from_this()](ErrorCode error) {
      error ? self->try_next(error) : self->finish(error);
    });
    endpoints_.pop_front();
    address_timer_.expires_after(address_timeout);
    address_timer_.async_wait([self = shared_from_this()](ErrorCode error) {
      if (!error && !self->endpoints_.empty()) std::ignore = self->socket_.close(error);
    });
  }

  void finish(ErrorCode error) {
    timer_.cancel();
    address_timer_.cancel();
    if (done_) std::exchange(done_, nullptr)(error, std::move(socket_));
  }

  Socket socket_;
  asio::ip::tcp::resolver resolver_;
  asio::steady_timer timer_;
  asio::steady_timer address_timer_;
  std::deque<Protocol::endpoint> endpoints_;
  std::function<void(ErrorCode, Socket)> done_;
};

}  // namespace

void dial(asio::io_context& context, const config::Address& address, std::function<void(ErrorCode, Socket)> done) {
  std::make_shared<Dialler>(context, std::move(done))->start(address);
}

}  // namespace cistern::net
