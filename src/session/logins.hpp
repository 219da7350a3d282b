#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include "cache/flights.hpp"
#include "config/users.hpp"
#include "session/talk.hpp"

namespace cistern::session {

// What it takes for Cistern to be a backend's front door. Thread-safe.
class Logins {
 public:
  // A client, which others can interrupt while this lives.
  class Caller {
   public:
    Caller(Logins& logins, Engine engine, cache::Waker waker);
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;
    ~Caller();

    // PostgreSQL's BackendKeyData, or MySQL's connection id in decimal, far above the server's own.
    [[nodiscard]] const std::string& key() const { return place_->first; }
    void set_user(const std::string& user);

    std::atomic<bool> cancelled{false};
    std::atomic<bool> killed{false};

   private:
    friend class Logins;

    Logins& logins_;
    cache::Waker waker_;
    std::string user_;
    std::map<std::string, Caller*, std::less<>>::iterator place_;
  };

  enum class Reach : std::uint8_t { unknown, denied, done };

  explicit Logins(std::function<std::shared_ptr<const config::Users>()> source) : users(std::move(source)) {}

  // `user` is null where knowing the key is proof enough.
  Reach interrupt(std::string_view key, const std::string* user, bool kill);

  // After ten failures, a host and user get five attempts a second, right or wrong.
  [[nodiscard]] bool must_wait(std::string_view who, cache::Instant now);
  void failed(std::string_view who, cache::Instant now);

  // A restart or a failover can change MySQL's greeting. True for one new client a second, who has it read again.
  bool take_duty_to_knock(cache::Instant now);

  const std::function<std::shared_ptr<const config::Users>()> users;
  Profiles profiles;
  Latest<Doorplate> doorplate;

 private:
  std::atomic<cache::Instant>& debt(std::string_view who) { return debts_[cache::hash(who) % debts_.size()]; }

  std::mutex mutex_;
  cache::Instant next_knock_;
  std::map<std::string, Caller*, std::less<>> callers_;
  std::array<std::atomic<cache::Instant>, 4096> debts_{};  // When each will have been forgiven.
};

}  // namespace cistern::session
