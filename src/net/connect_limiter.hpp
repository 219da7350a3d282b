#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "policy/refusal.hpp"

namespace cistern::net {

// Paces the connections that are opened to one host. Thread-safe.
//
// While the host is down, one is tried at a time, with growing pauses. MySQL blocks a host after too many failed
// handshakes in a row, so those that have failed count against the limit until some login has succeeded.
class ConnectLimiter {
 public:
  using Instant = std::chrono::steady_clock::time_point;

  // Permission to open one connection. Keep it until the login has ended.
  class Permit {
   public:
    explicit Permit(ConnectLimiter& limiter) : limiter_(limiter) {}
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit();

    void unreachable(const policy::Refusal& cause);
    void reached();
    void logged_in();

   private:
    ConnectLimiter& limiter_;
    bool unfinished_ = false;
  };
  // Gets a permit, or null and why not. It may be called on any thread.
  using Waiter = std::function<void(std::shared_ptr<Permit>, const policy::Refusal& cause)>;

  explicit ConnectLimiter(bool counts_failures)
      : counts_failures_(counts_failures), limit_(counts_failures ? 4 : most_opening) {}

  void enter(Waiter waiter);
  // Call a few times a second.
  void admit();
  // Forgets those who wait.
  void close();

  // Returns true, once, when the monitor should log in to clear the server's count.
  bool claim_monitor_login();
  // `max_connect_errors` is zero if the monitor could not find out.
  void monitor_logged_in(std::size_t max_connect_errors);

  [[nodiscard]] bool has_queue() const;
  // It is down, and not yet to be tried again.
  [[nodiscard]] bool is_backing_off() const;

 private:
  static constexpr std::size_t most_opening = 64;

  const bool counts_failures_;
  mutable std::mutex mutex_;
  std::deque<Waiter> queue_;
  std::size_t limit_;
  std::size_t opening_ = 0;
  std::size_t failed_ = 0;
  std::size_t failed_before_monitor_login_ = 0;
  unsigned outages_ = 0;
  Instant retry_at_;
  bool limit_known_ = false;
  bool monitor_logging_in_ = false;
  bool closed_ = false;
};

}  // namespace cistern::net
