#pragma once

#include <map>
#include <string>

#include "redis/client.hpp"

namespace cistern::redis {

// Listens to channels, and to keyspace notifications, on links of its own.
class Subscriber {
 public:
  class Subscription;
  using Dropped = std::function<void(std::string_view key)>;

  // `dropped` hears of keys that Redis has expired or deleted, at least those that start with `prefix`.
  Subscriber(const Client& client, unsigned database, std::string prefix, Dropped dropped);

  // `handler` gets an empty reply once the subscription holds, then each message's text, or a failure. Keep the result
  // for as long as it should.
  std::shared_ptr<Subscription> subscribe(const std::string& channel, Handler handler);
  // Call now and then. It follows the client's servers.
  void maintain();
  // Once its thread has stopped: lets go of the handlers, which may own their subscriptions.
  void close();

 private:
  struct Listener {
    Handler handler;
    std::shared_ptr<Link> link;
  };
  using Listeners = std::multimap<std::string, Listener>;

  void on_message(const Reply& reply);

  const Client& client_;
  std::string database_;
  std::string prefix_;
  Dropped dropped_;
  std::map<std::string, std::shared_ptr<Link>> links_;
  // A subscription can outlive this object, in a handler that never ran.
  std::shared_ptr<Listeners> subscriptions_ = std::make_shared<Listeners>();
};

}  // namespace cistern::redis
