#pragma once

#include <boost/asio/steady_timer.hpp>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "net/socket.hpp"
#include "redis/reply.hpp"
#include "tls/channel.hpp"

struct redisReader;  // NOLINT(readability-identifier-naming): hiredis names it.

namespace cistern::redis {

using Clock = std::chrono::steady_clock;

using Handler = std::function<void(const Reply&)>;

// One pipelined connection to Redis. Once it has failed it stays so. No handler is called from inside `send`.
class Link : public std::enable_shared_from_this<Link> {
 public:
  static constexpr std::chrono::milliseconds patience{500};

  explicit Link(net::asio::io_context& context);

  // `tls` may be null. `on_message` gets what was published, and lastly a failure.
  void open(const config::Address& address, const tls::Context* tls, Handler on_message = {});
  void send(const Command& command, Handler handler);
  void fail(const std::string& cause);

  [[nodiscard]] bool failed() const { return !failure_.empty(); }

 private:
  void read();
  void write();
  void parse(std::string_view bytes);
  void watch();
  std::string& output() { return tls_ ? tls_->output() : output_; }

  net::asio::io_context& context_;
  net::Socket socket_;
  net::asio::steady_timer timer_;
  std::unique_ptr<tls::Channel> tls_;
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
  std::string name_;
  std::string failure_;
  std::string output_;
  std::string writing_;
  std::size_t written_ = 0;
  bool busy_writing_ = false;
  std::vector<char> buffer_;
  std::deque<Handler> handlers_;
  Handler on_message_;
  std::uint64_t progress_ = 0;
  bool watching_ = false;
};

}  // namespace cistern::redis
