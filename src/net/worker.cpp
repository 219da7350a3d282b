#include "net/worker.hpp"

#include <boost/asio/post.hpp>
#include <future>

#include "net/connection.hpp"

namespace cistern::net {
namespace {

// Deadlines are checked by one sweep, so no operation arms a timer.
constexpr std::chrono::milliseconds tick_interval{100};

}  // namespace

Worker::Worker(const cache::Store& store) : front_(store) {}

Worker::~Worker() { stop(); }

void Worker::add_route(const config::Backend& config, session::Backend& backend) {
  routes_.push_back({config, {backend, front_, recorder_}});
}

void Worker::start() {
  tick();
  thread_ = std::thread([this] { context_.run(); });
}

void Worker::stop() {
  if (!thread_.joinable()) return;
  asio::post(context_, [this] {
    while (!connections_.empty()) connections_.front()->close();
    context_.stop();
  });
  thread_.join();
}

void Worker::adopt(std::size_t route, Protocol protocol, int descriptor, Seat seat) {
  asio::post(context_, [this, route, protocol, descriptor, seat = std::move(seat)]() mutable {
    Socket socket(context_.get_executor());
    ErrorCode error;
    if (socket.assign(protocol, descriptor, error)) {
      ::close(descriptor);
      return;
    }
    std::make_shared<Connection>(*this, routes_[route], std::move(socket), std::move(seat))->start();
  });
}

void Worker::visit(const std::function<void(observe::Recorder&)>& visitor) {
  std::packaged_task<void()> task([&] { visitor(recorder_); });
  std::future<void> done = task.get_future();
  asio::post(context_, [task = std::move(task)]() mutable { task(); });
  done.get();
}

void Worker::list_clients(std::vector<session::Summary>& out) {
  visit([&](observe::Recorder&) {
    for (const auto& connection : connections_) connection->describe(out);
  });
}

void Worker::tick() {
  const cache::Instant now = std::chrono::steady_clock::now();
  for (auto next = connections_.begin(); next != connections_.end();) (*next++)->tick(now);
  front_.sweep();
  timer_.expires_after(tick_interval);
  timer_.async_wait([this](ErrorCode error) {
    if (!error) tick();
  });
}

}  // namespace cistern::net
