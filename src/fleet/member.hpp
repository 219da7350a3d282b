#pragma once

#include "fleet/log.hpp"
#include "redis/subscriber.hpp"

namespace cistern::fleet {

// A backend's whole part in the fleet: its log, and the results and locks that are judged by it.
class Member final : public Log {
 public:
  // Results have links of their own, so that a large one never delays a heartbeat.
  struct SharedCache {
    redis::Client& client;
    redis::Subscriber& subscriber;
    std::string prefix;
  };

  Member(net::asio::io_context& context, redis::Client& client, policy::Backend& backend, const Options& options,
         SharedCache shared_cache);

  void fetch(const std::shared_ptr<policy::Fetch>& fetch, Done done) override;

  // Gives `Key::hashed` for the Redis key of an entry.
  static std::optional<std::uint64_t> entry_named(std::string_view key, std::string_view prefix);

 private:
  class PendingFetch;
  class Lock;

  [[nodiscard]] boost::intrusive_ptr<cache::Entry> adopt(std::string_view value, const policy::Fetch& fetch) const;
  [[nodiscard]] std::string publishable(const cache::Entry& entry, policy::Position known) const;

  net::asio::io_context& thread_;
  invalidation::Versions& versions_;
  SharedCache shared_cache_;
  std::string token_prefix_;
  std::uint64_t tokens_ = 0;
};

}  // namespace cistern::fleet
