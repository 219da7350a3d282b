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
constexpr std::chrono::seconds usual_shutdown_delay{5};
// For clients that connect for each request, and came just before the listener closed.
constexpr std::chrono::seconds last_requests_time{1};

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
    if (secrets_.certificate) whole.certificate = &*secrets_.certificate;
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
  enum class Stage : std::uint8_t { serving, withdrawn, closed, draining };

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
      } else if (signal == SIGINT || stage_ != Stage::serving) {
        context_.stop();
      } else {
        withdraw();
      }
      await_signal();
    });
  }

  // A load balancer needs time to see /readyz fail, and a new process to take the ports over.
  void withdraw() {
    const auto& router = admin_services_->router();
    if (router) admin_services_->router()->withdraw();
    for (auto* listeners : {&client_listeners_, &admin_listeners_}) {
      for (net::Listener& listener : *listeners) listener.offer_port();
    }
    const bool is_probed = router && router->was_asked_if_ready();
    delay_ = settings_.shutdown_delay.value_or(is_probed ? usual_shutdown_delay : std::chrono::seconds());
    if (delay_.count() > 0)
      spdlog::info("shutting down in {} ms; a new process can take the ports over", delay_.count());
    enter(Stage::withdrawn, delay_);
    follow_shutdown();
  }

  void enter(Stage stage, std::chrono::milliseconds length) {
    stage_ = stage;
    stage_ends_ = std::chrono::steady_clock::now() + length;
  }

  void follow_shutdown() {
    const auto has_ended = [this](Stage stage) {
      return stage_ == stage && std::chrono::steady_clock::now() >= stage_ends_;
    };
    if (has_ended(Stage::withdrawn)) {
      for (net::Listener& listener : client_listeners_) listener.accept_last();
      enter(Stage::closed, std::min<std::chrono::milliseconds>(delay_, last_requests_time));
    }
    if (has_ended(Stage::closed)) {
      spdlog::info("shutting down once the open transactions have ended");
      for (net::Worker& worker : workers_) worker.drain();
      enter(Stage::draining, settings_.drain_timeout);
    }
    if (stage_ >= Stage::closed && clients_ == 0) return context_.stop();
    if (!has_ended(Stage::draining)) return;
    spdlog::warn("--drain-timeout has passed, so {} clients are cut off", clients_.load());
    context_.stop();
  }

  void tick() {
    if (stage_ != Stage::serving) follow_shutdown();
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
  Stage stage_ = Stage::serving;
  cache::Instant stage_ends_;
  std::chrono::milliseconds delay_{};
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
