// One I/O thread, with its connections and all that they share without locks.
#pragma once

#include <atomic>
#include <deque>
#include <list>
#include <memory>

#include "net/hosts.hpp"
#include "net/loop.hpp"
#include "policy/worker_context.hpp"
#include "session/summary.hpp"

namespace cistern::net {

class Connection;

// Counts a client against `--max-clients` while it lives.
class ClientSlot {
 public:
  explicit ClientSlot(std::atomic<std::size_t>& clients) : clients_(clients) { ++clients_; }
  ClientSlot(const ClientSlot&) = delete;
  ClientSlot& operator=(const ClientSlot&) = delete;
  ~ClientSlot() { --clients_; }

 private:
  std::atomic<std::size_t>& clients_;
};

// Connects, and then calls back on any thread: with a descriptor, or with -1 and the cause.
using Dialled = std::function<void(int descriptor, const std::string& cause)>;
using Dial = std::function<void(const config::Address&, Dialled)>;

// A backend as one thread sees it.
struct Route {
  Worker& worker;
  std::size_t index;
  Hosts& hosts;
  policy::WorkerContext context;

  void note_time() { context.now = std::chrono::steady_clock::now(); }
};

class Worker {
 public:
  Worker(const cache::Store& store, Dial dial);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // Before `start`. Routes are numbered in the order in which they are added.
  void add_route(Hosts& hosts, policy::Backend& backend);
  void start(bool first, bool may_use_ring);
  // Closes every connection, and waits for the thread to end.
  void stop();

  // From any thread. Without a slot the client is told that there are too many.
  void adopt(std::size_t route, int descriptor, std::shared_ptr<ClientSlot> slot);
  // From another thread, while it runs. Each blocks until the worker's thread has answered.
  void visit(const std::function<void(stats::Recorder&)>& visitor);
  void list_clients(std::vector<session::Summary>& out);
  // Returns how many it has disconnected.
  std::size_t kill_clients(const std::function<bool(const session::Summary&)>& is_wanted);
  // Once it has stopped.
  [[nodiscard]] const stats::Totals& totals() const { return recorder_.totals(); }

  // From any thread.
  void post(std::function<void()> task) { loop_.post(std::move(task)); }
  // Call a few times a second. Deadlines are checked by one sweep, so no operation arms a timer.
  void tick();
  void run_in_background(std::size_t route, policy::RefreshRequest request, bool yields, policy::OnRefreshed done);
  // From now on a session ends as soon as it is between transactions.
  void drain() { draining_ = true; }
  [[nodiscard]] bool is_draining() const { return draining_.load(std::memory_order_relaxed); }
  // The rest are for the worker's own thread.
  Driver& driver() { return loop_.driver(); }
  // `done` is called on this thread.
  void dial(const config::Address& address, Dialled done);
  Route& route(std::size_t index) { return routes_[index]; }
  std::list<std::shared_ptr<Connection>>& connections() { return connections_; }
  std::list<std::shared_ptr<ServerLink>>& links() { return links_; }

 private:
  void sweep();

  Dial dial_;
  cache::FrontCache front_;
  stats::Recorder recorder_;
  std::deque<Route> routes_;
  std::list<std::shared_ptr<Connection>> connections_;
  std::list<std::shared_ptr<ServerLink>> links_;
  std::atomic<bool> draining_{false};
  std::atomic<bool> sweep_due_{false};
  Loop loop_;
};

}  // namespace cistern::net
