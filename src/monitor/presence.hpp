// A connection by which an instance shows itself on a server, and sees the others.
//
// An instance states facts about itself by holding named locks, which need no privilege and end with the connection.
// MySQL cannot list such locks, so an observer asks for the facts that it cares about.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <stop_token>
#include <vector>

#include "config/settings.hpp"

namespace cistern::monitor {

// A hash of a sentence such as "uses the database shop".
enum class Fact : std::uint32_t {};
using Facts = std::set<Fact>;

// The server ends a connection that is idle for this long, so a paused or unreachable instance drops out of sight.
inline constexpr std::chrono::seconds presence_timeout{5};

struct OthersSeen {
  bool writable = false;
  std::vector<Facts> others;  // For each other instance, at least those of the asked facts that it states.
};

// Every member throws `catalog::Failure`.
class Presence {
 public:
  Presence() = default;
  Presence(const Presence&) = delete;
  Presence& operator=(const Presence&) = delete;
  virtual ~Presence() = default;

  // As `Schema::server_identity`, and as of the login.
  [[nodiscard]] virtual std::uint64_t identity() const = 0;
  [[nodiscard]] virtual bool was_writable() const = 0;
  // In this order.
  virtual void state(const std::vector<Fact>& facts) = 0;
  virtual void retract(const std::vector<Fact>& facts) = 0;
  virtual OthersSeen look(const Facts& asked) = 0;
};

// Each call logs in anew, to whichever server the host name leads to then.
using Connect = std::function<std::unique_ptr<Presence>(const std::stop_token&)>;

Connect presences(const config::Backend& backend);

}  // namespace cistern::monitor
