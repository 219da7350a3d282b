#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "cache/flights.hpp"

namespace cistern::policy {

// The sessions whose statement is waiting inside Cistern, where the server's own cancellation cannot reach it.
// Thread-safe.
class Waiters {
 public:
  // Lists a session while it lives. `key` is what a client must know to cancel it.
  class Listing {
   public:
    Listing(Waiters& waiters, std::string key, cache::Waker waker);
    Listing(const Listing&) = delete;
    Listing& operator=(const Listing&) = delete;
    ~Listing();

    [[nodiscard]] bool cancelled() const { return cancelled_.load(); }

   private:
    friend class Waiters;

    Waiters& waiters_;
    cache::Waker waker_;
    std::multimap<std::string, Listing*, std::less<>>::iterator place_;
    std::atomic<bool> cancelled_{false};
  };

  void cancel(std::string_view key);

 private:
  std::mutex mutex_;
  std::multimap<std::string, Listing*, std::less<>> listings_;
};

}  // namespace cistern::policy
