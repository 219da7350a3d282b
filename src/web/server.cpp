#include "web/server.hpp"

#include <spdlog/spdlog.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <list>
#include <sstream>
#include <thread>

#include "tls/channel.hpp"

namespace cistern::web {
namespace {

namespace asio = net::asio;
namespace http = boost::beast::http;
using net::ErrorCode;

constexpr std::size_t max_connections = 128;
constexpr std::size_t max_slow_requests = 64;
constexpr std::size_t max_part_size = std::size_t{16} << 10U;  // Of the header, and of the body.
constexpr std::size_t max_received = 4 * max_part_size;        // With a handshake.
constexpr char tls_handshake = '\x16';
constexpr std::chrono::seconds exchange_timeout{10};

std::string serialise(const Response& answer, bool head_only) {
  http::response<http::string_body> response(static_cast<http::status>(answer.status), 11, answer.body);
  response.set(http::field::content_type, answer.type);
  response.set(http::field::cache_control, "no-store");
  response.set("X-Content-Type-Options", "nosniff");
  response.set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; form-action 'none'");
  if (!answer.location.empty()) response.set(http::field::location, answer.location);
  response.keep_alive(false);
  response.prepare_payload();
  std::ostringstream out;
  out << response.base() << (head_only ? "" : answer.body);
  return out.str();
}

}  // namespace

// An `io_context` that runs until it is destroyed.
struct Loop {
  Loop() = default;
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() { stop(); }

  void stop() {
    context.stop();
    thread = {};
  }

  asio::io_context context;
  asio::executor_work_guard<asio::io_context::executor_type> work{context.get_executor()};
  std::jthread thread{[this] { context.run(); }};
};

struct Server::Parts {
  Routes routes;
  const config::Watched<tls::Context>* certificate;
  std::list<std::weak_ptr<Exchange>> open;
  std::atomic<std::size_t> slow_requests{0};
  Loop sockets;
  Loop slow;
  // Makes Asio open its own descriptors now. By the first request the process may have none left.
  net::Socket unused{sockets.context.get_executor()};
};

// One request and its response.
class Server::Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Parts& parts, net::Socket socket)
      : parts_(parts), socket_(std::move(socket)), deadline_(parts.sockets.context, exchange_timeout) {
    parser_.header_limit(max_part_size);
    parser_.body_limit(max_part_size);
    parser_.eager(true);
  }

  void start() {
    deadline_.async_wait([weak = weak_from_this()](ErrorCode) {
      if (const auto self = weak.lock()) self->close();
    });
    read();
  }

  void close() {
    ErrorCode ignored;
    std::ignore = socket_.close(ignored);
  }

 private:
  void read() {
    socket_.async_read_some(asio::buffer(block_), [self = shared_from_this()](ErrorCode error, std::size_t size) {
      error ? self->close() : self->receive({self->block_.data(), size});
    });
  }

  void receive(std::string_view bytes) {
    if (received_ == 0 && bytes.starts_with(tls_handshake) && parts_.certificate != nullptr)
      tls_.emplace(*parts_.certificate->current());
    received_ += bytes.size();
    if (received_ > max_received) return close();
    if (!tls_) {
      input_.append(bytes);
      return parse();
    }
    if (!tls_->receive(bytes, input_)) return close();
    write(std::exchange(tls_->output(), {}), &Exchange::parse);
  }

  void parse() {
    ErrorCode error;
    while (!input_.empty() && !parser_.is_done() && !error) input_.erase(0, parser_.put(asio::buffer(input_), error));
    if (error && error != http::error::need_more) return send({400, error.message() + '\n'});
    parser_.is_done() ? dispatch() : read();
  }

  void write(std::string bytes, void (Exchange::*then)()) {
    output_ = std::move(bytes);
    asio::async_write(socket_, asio::buffer(output_), [self = shared_from_this(), then](ErrorCode error, std::size_t) {
      error ? self->close() : ((*self).*then)();
    });
  }

  void dispatch() {
    const auto& message = parser_.get();
    const std::string target(message.target());
    head_only_ = message.method() == http::verb::head;
    const Request request{head_only_ ? "GET" : std::string(message.method_string()),
                          target.substr(0, target.find('?')),
                          std::string(message[http::field::authorization]),
                          message.body(),
                          std::string(message[http::field::host]),
                          tls_ || message["X-Forwarded-Proto"] == "https"};
    if (const std::optional<Response> response = parts_.routes.quick(request)) return send(*response);
    if (parts_.slow_requests >= max_slow_requests) return send({503, "too many requests are waiting\n"});
    ++parts_.slow_requests;
    asio::post(parts_.slow.context, [self = shared_from_this(), &parts = parts_, request]() mutable {
      Response response;
      try {
        response = parts.routes.slow(request);
      } catch (const std::exception& error) {
        spdlog::error("an HTTP request failed: {}", error.what());
        response = {500, "see the log\n"};
      }
      --parts.slow_requests;
      asio::post(parts.sockets.context, [self = std::move(self), response] { self->send(response); });
    });
  }

  void send(const Response& response) {
    std::string bytes = serialise(response, head_only_);
    if (tls_) {
      tls_->send(bytes);
      bytes = std::exchange(tls_->output(), {});
    }
    write(std::move(bytes), &Exchange::close);
  }

  Parts& parts_;
  net::Socket socket_;
  asio::steady_timer deadline_;
  std::optional<tls::Channel> tls_;
  std::array<char, 4096> block_{};
  std::size_t received_ = 0;
  std::string input_;
  http::request_parser<http::string_body> parser_;
  bool head_only_ = false;
  std::string output_;
};

Server::Server(Routes routes, const config::Watched<tls::Context>* certificate)
    : parts_(new Parts{std::move(routes), certificate}) {}

Server::~Server() { parts_->sockets.stop(); }

void Server::adopt(net::Protocol protocol, int descriptor) {
  asio::post(parts_->sockets.context, [&parts = *parts_, protocol, descriptor] {
    net::Socket socket(parts.sockets.context.get_executor());
    ErrorCode error;
    if (socket.assign(protocol, descriptor, error)) return void(::close(descriptor));
    parts.open.remove_if([](const auto& exchange) { return exchange.expired(); });
    // The oldest connection is closed, or silent connections could fail a health check.
    if (parts.open.size() >= max_connections) {
      parts.open.front().lock()->close();
      parts.open.pop_front();
    }
    const auto exchange = std::make_shared<Exchange>(parts, std::move(socket));
    parts.open.push_back(exchange);
    exchange->start();
  });
}

}  // namespace cistern::web
