#include "app/serve.hpp"

#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <deque>

#include "app/admin_services.hpp"
#include "app/upstream.hpp"
#include "net/dial.hpp"
#include "net/listener.hpp"
#include "net/worker.hpp"

namespace cistern::app {
namespace {

constexpr std::chrono::milliseconds tick_interval{100};

// Each client takes two descriptors, and the usual soft limit is 1,024.
void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Left to itself glibc raises this bound, and then puts a sparse table on the heap, where all of it is resident.
void keep_large_blocks_apart() {
  constexpr int large = 4 << 20;
  mallopt(M_MMAP_THRESHOLD, large);
  mallopt(M_TRIM_THRESHOLD, large);
}

class Proxy {
 public:
  Proxy(const config::Settings& settings, admin::RuleManager& rules, config::Rotation::Reread reread)
      : settings_(settings),
        secrets_(settings),
        rotation_(settings, std::move(reread)),
        store_(settings.memory, settings.max_entry, settings.pin_memory) {
    for (const config::Backend& config : settings.backends) {
      upstreams_.emplace_back(config, settings, store_, rules.book(), secrets_);
    }
    for (unsigned i = 0; i < settings.threads; ++i) {
      net::Worker& worker = workers_.emplace_back(store_, std::bind_front(&Proxy::dial, this));
      for (Upstream& upstream : upstreams_) worker.add_route(upstream.hosts, upstream.backend);
    }
    admin::ProxyView whole = proxy(rules);
    if (settings.redis) hub_ = std::make_unique<fleet::Hub>(settings, store_, whole.backends);
    whole.hub = hub_.get();
    if (settings.checks_logins()) {
      std::vector<pool::Logins*> logins(whole.hosts.size());
      std::ranges::transform(whole.hosts, logins.begin(), &net::Hosts::logins);
      whole.scheduler = &scheduler_.emplace(
          settings, whole.backends, std::move(logins), hub_.get(),
          [this](std::size_t route, policy::RefreshRequest request, policy::OnRefreshed done) {
            workers_[accepted_++ % workers_.size()].run_in_background(route, std::move(request), true, std::move(done));
          });
    }
    for (Upstream& upstream : upstreams_) whole.monitors.push_back(upstream.start_monitors(hub_.get()));
    for (net::Worker& worker : workers_) worker.start(&worker == &workers_.front(), !settings.epoll_only);
    admin_services_.emplace(std::move(whole), [this](bool at_once) { poll_files(at_once); });
  }
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;

  // Workers and monitors call each other, so all must stop before any is destroyed.
  ~Proxy() {
    stop();
    hub_.reset();
    for (Upstream& upstream : upstreams_) upstream.catalog_manager.reset();
  }

  bool listen() {
    for (std::size_t route = 0; route < upstreams_.size(); ++route) {
      const config::Backend& backend = settings_.backends[route];
      const auto adopt = [this, route](net::Protocol, int descriptor) {
        workers_[accepted_++ % workers_.size()].adopt(route, descriptor, take_client_slot());
      };
      if (!listen(client_listeners_, backend.listen, to_string(backend.server), adopt)) return false;
    }
    const auto console = [this](const std::optional<config::Address>& address, Engine wire) {
      return !address || listen(admin_listeners_, *address, "the console", [this, wire](net::Protocol, int descriptor) {
        admin_services_->adopt(wire, descriptor);
      });
    };
    const auto http = [this](net::Protocol protocol, int descriptor) {
      admin_services_->router()->adopt(protocol, descriptor);
    };
    return console(settings_.admin_postgres, Engine::postgres) && console(settings_.admin_mysql, Engine::mysql) &&
           (!settings_.http || listen(admin_listeners_, *settings_.http, "HTTP", http));
  }

  void run() {
    await_signal();
    tick();
    context_.run();
    stop();
    stats::Totals totals;
    for (const net::Worker& worker : workers_) totals += worker.totals();
    stats::log_totals(totals);
  }

 private:
  bool listen(std::deque<net::Listener>& listeners, const config::Address& address, const std::string& purpose,
              net::Listener::Handler handler) {
    try {
      listeners.emplace_back(context_, address, std::move(handler));
    } catch (const std::runtime_error& error) {
      const auto* const system = dynamic_cast<const boost::system::system_error*>(&error);
      spdlog::error("cannot listen on {}: {}", to_string(address),
                    system != nullptr ? system->code().message() : error.what());
      return false;
    }
    spdlog::info("listening on {} for {}", to_string(address), purpose);
    return true;
  }

  void dial(const config::Address& address, net::Dialled done) {
    boost::asio::post(context_, [this, address, done = std::move(done)]() mutable {
      net::dial(context_, address, [done = std::move(done)](net::ErrorCode error, net::Socket socket) {
        error ? done(-1, error.message()) : done(socket.release(), {});
      });
    });
  }

  void stop() {
    admin_services_.reset();
    if (scheduler_) scheduler_->stop();
    for (Upstream& upstream : upstreams_) upstream.hosts.close();
    for (net::Worker& worker : workers_) worker.stop();
    for (Upstream& upstream : upstreams_) upstream.stop_monitors();
  }

  void poll_files(bool at_once) {
    rotation_.poll(at_once);
    if (secrets_.users) secrets_.users->poll(at_once);
    if (secrets_.certificate) secrets_.certificate->poll(at_once);
    for (Upstream& upstream : upstreams_) upstream.hosts.server_tls.poll(at_once);
  }

  void await_signal() {
    signals_.async_wait([this](net::ErrorCode, int signal) {
      if (signal == SIGHUP) {
        admin_services_->request_reload();
      } else if (signal == SIGINT || drain_deadline_) {
        context_.stop();
      } else {
        drain();
      }
      await_signal();
    });
  }

  void drain() {
    spdlog::info("shutting down once the open transactions have ended");
    for (net::Listener& listener : client_listeners_) listener.close();
    if (admin_services_->router()) admin_services_->router()->withdraw();
    for (net::Worker& worker : workers_) worker.drain();
    if (clients_ == 0) context_.stop();
    drain_deadline_ = std::chrono::steady_clock::now() + settings_.drain_timeout;
  }

  void tick() {
    if (drain_deadline_ && (clients_ == 0 || std::chrono::steady_clock::now() >= *drain_deadline_)) {
      if (clients_ > 0) spdlog::warn("--drain-timeout has passed, so {} clients are cut off", clients_.load());
      return context_.stop();
    }
    for (net::Worker& worker : workers_) worker.tick();
    timer_.expires_after(tick_interval);
    timer_.async_wait([this](net::ErrorCode) { tick(); });
  }

  admin::ProxyView proxy(admin::RuleManager& rules) {
    admin::ProxyView proxy{settings_, rules, store_};
    for (Upstream& upstream : upstreams_) {
      proxy.backends.push_back(&upstream.backend);
      proxy.hosts.push_back(&upstream.hosts);
    }
    proxy.visit_recorders = [this](const auto& visitor) {
      for (net::Worker& worker : workers_) worker.visit(visitor);
    };
    proxy.clients = [this] {
      std::vector<session::Summary> clients;
      for (net::Worker& worker : workers_) worker.list_clients(clients);
      return clients;
    };
    proxy.kill_clients = [this](const auto& is_wanted) {
      std::size_t killed = 0;
      for (net::Worker& worker : workers_) killed += worker.kill_clients(is_wanted);
      return killed;
    };
    return proxy;
  }

  std::shared_ptr<net::ClientSlot> take_client_slot() {
    if (clients_.load() >= settings_.max_clients) return nullptr;
    return std::make_shared<net::ClientSlot>(clients_);
  }

  const config::Settings& settings_;
  Secrets secrets_;
  config::Rotation rotation_;
  std::atomic<std::size_t> clients_{0};
  std::atomic<std::size_t> accepted_{0};
  cache::Store store_;
  std::deque<Upstream> upstreams_;
  std::deque<net::Worker> workers_;
  std::unique_ptr<fleet::Hub> hub_;
  std::optional<refresh::Scheduler> scheduler_;
  std::optional<AdminServices> admin_services_;
  boost::asio::io_context context_;
  boost::asio::signal_set signals_{context_, SIGINT, SIGTERM, SIGHUP};
  boost::asio::steady_timer timer_{context_};
  std::optional<cache::Instant> drain_deadline_;
  std::deque<net::Listener> client_listeners_;
  std::deque<net::Listener> admin_listeners_;
};

}  // namespace

int serve(const config::Settings& settings, admin::RuleManager& rules, config::Rotation::Reread reread) {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  raise_descriptor_limit();
  keep_large_blocks_apart();
  Proxy proxy(settings, rules, std::move(reread));
  if (!proxy.listen()) return 1;
  proxy.run();
  return 0;
}

}  // namespace cistern::app
