#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "cache/flights.hpp"
#include "protocol/engine.hpp"

namespace cistern::pool {

// Where Cistern checks logins, the keys by which clients cancel their statements are Cistern's own. Thread-safe.
class ClientKeys {
 public:
  enum class Interrupt : std::uint8_t { none, cancel, kill };
  enum class Outcome : std::uint8_t { unknown_key, denied, delivered };

  // A client, which others can interrupt while this lives.
  class Registration {
   public:
    Registration(ClientKeys& keys, Engine engine, cache::Waker waker);
    Registration(const Registration&) = delete;
    Registration& operator=(const Registration&) = delete;
    ~Registration();

    // PostgreSQL's BackendKeyData, or MySQL's connection id in decimal, far above the server's own.
    [[nodiscard]] const std::string& key() const { return place_->first; }
    void set_user(const std::string& user);
    Interrupt take_interrupt() {
      return interrupt_.load() == Interrupt::none ? Interrupt::none : interrupt_.exchange(Interrupt::none);
    }

   private:
    friend class ClientKeys;

    ClientKeys& keys_;
    cache::Waker waker_;
    std::string user_;
    std::atomic<Interrupt> interrupt_{Interrupt::none};
    std::map<std::string, Registration*, std::less<>>::iterator place_;
  };

  // `user` is null where knowing the key is proof enough.
  Outcome interrupt(std::string_view key, const std::string* user, Interrupt kind);

 private:
  std::mutex mutex_;
  std::map<std::string, Registration*, std::less<>> clients_;
};

}  // namespace cistern::pool
