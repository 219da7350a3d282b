#include "net/worker.hpp"

#include <future>
#include <utility>

#include "net/connection.hpp"

namespace cistern::net {

Worker::Worker(const cache::Store& store, Dial dial) : dial_(std::move(dial)), front_(store) {}

Worker::~Worker() { stop(); }

void Worker::add_route(Hosts& hosts, policy::Backend& backend) {
  routes_.push_back({*this, routes_.size(), hosts, {backend, front_, recorder_}});
}

void Worker::start(bool first, bool may_use_ring) {
  // The first learns how many logins may be under way at once.
  for (Route& route : routes_) {
    if (first && route.hosts.config.engine == Engine::mysql)
      post([&route] { monitor_login(route, *route.hosts.config.primary, [](const auto&) {}, true); });
  }
  loop_.start(may_use_ring);
}

void Worker::stop() {
  loop_.stop([this] {
    while (!connections_.empty()) connections_.front()->close();
    while (!links_.empty()) links_.front()->close();
  });
}

void Worker::adopt(std::size_t route, int descriptor, std::shared_ptr<ClientSlot> slot) {
  post([this, route, descriptor, slot = std::move(slot)]() mutable {
    std::make_shared<Connection>(routes_[route], std::move(slot))->start(descriptor);
  });
}

void Worker::visit(const std::function<void(stats::Recorder&)>& visitor) {
  const auto task = std::make_shared<std::packaged_task<void()>>([&] { visitor(recorder_); });
  std::future<void> done = task->get_future();
  post([task] { (*task)(); });
  done.get();
}

void Worker::dial(const config::Address& address, Dialled done) {
  dial_(address, [this, done = std::move(done)](int descriptor, const std::string& cause) mutable {
    post([done = std::exchange(done, nullptr), descriptor, cause] { done(descriptor, cause); });
  });
}

void Worker::list_clients(std::vector<session::Summary>& out) {
  visit([&](stats::Recorder&) {
    for (const auto& connection : connections_) {
      if (std::optional<session::Summary> summary = connection->summary()) out.push_back(std::move(*summary));
    }
  });
}

std::size_t Worker::kill_clients(const std::function<bool(const session::Summary&)>& is_wanted) {
  std::size_t killed = 0;
  visit([&](stats::Recorder&) {
    for (const auto& connection : std::vector(connections_.begin(), connections_.end())) {
      const std::optional<session::Summary> summary = connection->summary();
      if (!summary || !is_wanted(*summary)) continue;
      connection->kill();
      ++killed;
    }
  });
  return killed;
}

void Worker::run_in_background(std::size_t route, policy::RefreshRequest request, bool yields,
                               policy::OnRefreshed done) {
  post([this, route, request = std::move(request), yields, done = std::move(done)] {
    std::make_shared<Connection>(routes_[route], nullptr)->start(request, yields, done);
  });
}

void Worker::tick() {
  if (!sweep_due_.exchange(true)) post([this] { sweep(); });
}

void Worker::sweep() {
  sweep_due_ = false;
  const cache::Instant now = std::chrono::steady_clock::now();
  for (Route& route : routes_) {
    route.context.now = now;
    for (std::size_t host = 0; host < route.hosts.config.host_count(); ++host) {
      ConnectLimiter& limiter = route.hosts.limiter(host);
      if (limiter.claim_monitor_login()) monitor_login(route, host, [](const auto&) {}, true);
      limiter.admit();
    }
  }
  // The end of one can close others.
  for (const auto& connection : std::vector(connections_.begin(), connections_.end())) connection->tick(now);
  for (const auto& link : std::vector(links_.begin(), links_.end())) link->tick(now);
  front_.sweep();
}

}  // namespace cistern::net
