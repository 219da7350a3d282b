// The thread that talks to Redis for the whole process. No member is for an I/O thread, since some wait for Redis.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "catalog/inspect.hpp"
#include "config/settings.hpp"
#include "policy/backend.hpp"
#include "redis/reply.hpp"

namespace cistern::fleet {

struct Peer {
  std::string backend;
  std::string name;
  bool is_self = false;
  std::optional<std::int64_t> lag;  // In milliseconds: the age of its heartbeat.
  std::string error;
};

// The changes that consoles have made, as the text of two rules files.
struct SharedRules {
  std::string version;  // Empty if there are none.
  std::string base;
  std::string edited;
};

class Hub {
 public:
  // Sets each backend's `fleet`, and waits a moment for the first attempt to join. Throws `rules::Mistake`.
  Hub(const config::Settings& settings, cache::Store& store, const std::vector<policy::Backend*>& backends);
  // Logs what is left and leaves. No session may be alive.
  ~Hub();

  [[nodiscard]] const std::string& name() const;
  // `keys` are names within the space of the instances that have the same backends.
  redis::Reply run(const redis::Script& script, redis::Command keys, redis::Command arguments);
  // Takes or keeps a duty that one instance has at a time. It lapses three seconds after the last call.
  bool holds_duty(const policy::Backend& backend, const std::string& duty);
  void release_duty(const policy::Backend& backend, const std::string& duty);
  std::vector<Peer> peers();
  // Stores `offer` if the version in Redis is still `known`. Gives the version that is there afterwards, with the rules
  // if they are another's, or nothing if Redis cannot be asked.
  std::optional<SharedRules> exchange_rules(const std::string& known, const std::optional<SharedRules>& offer);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// For `cistern check`.
catalog::Finding inspect(const config::Redis& redis);

}  // namespace cistern::fleet
