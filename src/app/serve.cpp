#include "app/serve.hpp"

#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <deque>

#include "catalog/keeper.hpp"
#include "net/listener.hpp"
#include "net/worker.hpp"

namespace cistern::app {
namespace {

struct Upstream {
  Upstream(const config::Backend& config, const config::Settings& settings, cache::Store& store,
           const rules::RuleBook& rules)
      : keeper(std::make_unique<catalog::Keeper>(config, versions, settings.catalog_poll)),
        backend{config.name, config.engine, settings.fill_wait, store, versions, *keeper, rules} {}

  cache::Versions versions;
  std::unique_ptr<catalog::Keeper> keeper;
  session::Backend backend;
};

// Each client takes two descriptors, and the usual soft limit is 1,024.
void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

class Proxy {
 public:
  Proxy(const config::Settings& settings, const rules::RuleBook& rules)
      : settings_(settings), store_(settings.memory, settings.max_entry) {
    for (const config::Backend& config : settings.backends) upstreams_.emplace_back(config, settings, store_, rules);
    for (unsigned i = 0; i < settings.threads; ++i) {
      net::Worker& worker = workers_.emplace_back(store_);
      for (std::size_t route = 0; route < upstreams_.size(); ++route) {
        worker.add_route(settings.backends[route], upstreams_[route].backend);
      }
    }
  }
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;

  // Workers and keepers call each other, so all must stop before any is destroyed.
  ~Proxy() {
    for (net::Worker& worker : workers_) worker.stop();
    for (Upstream& upstream : upstreams_) upstream.keeper.reset();
  }

  bool listen() {
    for (std::size_t route = 0; route < upstreams_.size(); ++route) {
      const config::Backend& backend = settings_.backends[route];
      try {
        listeners_.emplace_back(context_, backend.listen, [this, route](net::Protocol protocol, int descriptor) {
          workers_[accepted_++ % workers_.size()].adopt(route, protocol, descriptor, take_seat());
        });
      } catch (const std::runtime_error& error) {
        const auto* const system = dynamic_cast<const boost::system::system_error*>(&error);
        spdlog::error("cannot listen on {}: {}", to_string(backend.listen),
                      system != nullptr ? system->code().message() : error.what());
        return false;
      }
    }
    for (const config::Backend& backend : settings_.backends) {
      spdlog::info("listening on {} for {}", to_string(backend.listen), to_string(backend.server));
    }
    return true;
  }

  void run() {
    for (net::Worker& worker : workers_) worker.start();
    signals_.async_wait([this](net::ErrorCode, int) { context_.stop(); });
    context_.run();
    observe::Totals totals;
    for (net::Worker& worker : workers_) {
      worker.stop();
      totals += worker.totals();
    }
    observe::log_totals(totals);
  }

 private:
  net::Seat take_seat() {
    const bool room = clients_.load() < settings_.max_clients;
    if (room) ++clients_;
    return {room ? &clients_ : nullptr, [](std::atomic<std::size_t>* clients) { --*clients; }};
  }

  const config::Settings& settings_;
  std::atomic<std::size_t> clients_{0};
  std::size_t accepted_ = 0;
  cache::Store store_;
  std::deque<Upstream> upstreams_;
  std::deque<net::Worker> workers_;
  boost::asio::io_context context_;
  boost::asio::signal_set signals_{context_, SIGINT, SIGTERM};
  std::deque<net::Listener> listeners_;
};

}  // namespace

int serve(const config::Settings& settings, rules::RuleBook& rules) {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  raise_descriptor_limit();
  Proxy proxy(settings, rules);
  if (!proxy.listen()) return 1;
  proxy.run();
  return 0;
}

}  // namespace cistern::app
