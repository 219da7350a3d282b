#pragma once

#include <boost/asio/steady_timer.hpp>
#include <functional>

#include "config/settings.hpp"
#include "net/socket.hpp"

namespace cistern::net {

// Accepts on one address, and gives each new socket's descriptor away.
class Listener {
 public:
  using Handler = std::function<void(Protocol, int descriptor)>;

  // Throws `boost::system::system_error` if it cannot listen.
  Listener(asio::io_context& context, const config::Address& address, Handler handler);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  // From now on another Cistern may listen on the same TCP port.
  void offer_port();
  // Later connections are refused, or go to that process.
  void accept_last();

 private:
  void bind();
  void share_port();
  void close();
  ErrorCode accept_one();
  void accept();

  Protocol::endpoint endpoint_;
  Acceptor acceptor_;
  Protocol::endpoint offer_;
  Acceptor sign_;  // Listens on that.
  asio::steady_timer pause_;
  std::string path_;
  Handler handler_;
  Acceptor reserve_;  // Holds a descriptor, to turn a client away with when there is no other.
  bool failing_ = false;
};

}  // namespace cistern::net
