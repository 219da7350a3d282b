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

void Worker::add_route(Hosts& hosts, session::Backend& backend) {
  routes_.push_back({*this, routes_.size(), hosts, {backend, front_, recorder_}});
}

void Worker::start(bool first) {
  // The first learns how many logins may be under way at once.
  for (Route& route : routes_) {
    if (first && route.hosts.config.engine == Engine::mysql)
      knock(route, *route.hosts.config.primary, [](const auto&) {}, true);
  }
  tick();
  thread_ = std::thread([this] { context_.run(); });
}

void Worker::stop() {
  if (!thread_.joinable()) return;
  asio::post(context_, [this] {
    while (!connections_.empty()) connections_.front()->close();
    while (!links_.empty()) links_.front()->close();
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
    std::make_shared<Connection>(routes_[route], std::move(seat))->start(std::move(socket));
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

void Worker::post(std::function<void()> task) { asio::post(context_, std::move(task)); }

void Worker::run_in_background(std::size_t route, session::Recipe recipe, bool yields, session::OnEnding done) {
  post([this, route, recipe = std::move(recipe), yields, done = std::move(done)] {
    std::make_shared<Connection>(routes_[route], Seat(nullptr, nullptr))->start(recipe, yields, done);
  });
}

void Worker::tick() {
  const cache::Instant now = std::chrono::steady_clock::now();
  for (Route& route : routes_) {
    route.desk.now = now;
    for (std::size_t host = 0; host < route.hosts.config.host_count(); ++host) {
      Gate& gate = route.hosts.gate(host);
      if (gate.take_duty_to_knock()) knock(route, host, [](const auto&) {}, true);
      gate.admit();
    }
  }
  // The end of one can close others.
  for (const auto& connection : std::vector(connections_.begin(), connections_.end())) connection->tick(now);
  for (const auto& link : std::vector(links_.begin(), links_.end())) link->tick(now);
  front_.sweep();
  timer_.expires_after(tick_interval);
  timer_.async_wait([this](ErrorCode error) {
    if (!error) tick();
  });
}

}  // namespace cistern::net
