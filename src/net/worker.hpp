// One I/O thread, with its connections and all that they share without locks.
#pragma once

#include <array>
#include <atomic>
#include <boost/asio/steady_timer.hpp>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <thread>

#include "net/hosts.hpp"
#include "net/socket.hpp"
#include "session/desk.hpp"
#include "session/summary.hpp"

namespace cistern::net {

class Connection;
class ServerLink;
class Worker;

// Counts a client against `--max-clients` while it lives.
using Seat = std::unique_ptr<std::atomic<std::size_t>, void (*)(std::atomic<std::size_t>*)>;

// A backend as one thread sees it.
struct Route {
  Worker& worker;
  std::size_t index;
  Hosts& hosts;
  session::Desk desk;

  void note_time() { desk.now = std::chrono::steady_clock::now(); }
};

class Worker {
 public:
  explicit Worker(const cache::Store& store);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // Before `start`. Routes are numbered in the order in which they are added.
  void add_route(Hosts& hosts, session::Backend& backend);
  void start(bool first);
  // Closes every connection, and waits for the thread to end.
  void stop();

  // From any thread. Without a seat the client is told that there are too many.
  void adopt(std::size_t route, Protocol protocol, int descriptor, Seat seat);
  // From another thread, while it runs. Each waits for the worker's own.
  void visit(const std::function<void(observe::Recorder&)>& visitor);
  void list_clients(std::vector<session::Summary>& out);
  // Once it has stopped.
  [[nodiscard]] const observe::Totals& totals() const { return recorder_.totals(); }

  // From any thread.
  void post(std::function<void()> task);
  void run_in_background(std::size_t route, session::Recipe recipe, bool yields, session::OnEnding done);
  // From now on a session ends as soon as it is between transactions.
  void drain() { draining_ = true; }
  [[nodiscard]] bool is_draining() const { return draining_.load(std::memory_order_relaxed); }
  // The rest are for its own.
  asio::io_context& context() { return context_; }
  Socket make_socket() { return Socket(context_.get_executor()); }
  std::span<char> spare_buffer() { return read_buffer_; }
  Route& route(std::size_t index) { return routes_[index]; }
  std::list<std::shared_ptr<Connection>>& connections() { return connections_; }
  std::list<std::shared_ptr<ServerLink>>& links() { return links_; }

 private:
  void tick();

  asio::io_context context_{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  asio::steady_timer timer_{context_};
  cache::FrontCache front_;
  observe::Recorder recorder_;
  std::deque<Route> routes_;
  std::list<std::shared_ptr<Connection>> connections_;
  std::list<std::shared_ptr<ServerLink>> links_;
  std::array<char, std::size_t{64} << 10U> read_buffer_{};
  std::atomic<bool> draining_{false};
  std::thread thread_;
};

}  // namespace cistern::net
