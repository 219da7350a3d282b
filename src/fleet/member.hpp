#pragma once

#include "fleet/log.hpp"
#include "fleet/subscriber.hpp"

namespace cistern::fleet {

// A backend's whole part in the fleet: its log, and the results and locks that are judged by it.
class Member final : public Log {
 public:
  // Results have links of their own, so that a large one never delays a heartbeat.
  struct Shelf {
    Client& client;
    Subscriber& subscriber;
    std::string prefix;
  };

  Member(net::asio::io_context& context, Client& client, session::Backend& backend, const Options& options,
         Shelf shelf);

  void fetch(const std::shared_ptr<session::Fetch>& fetch, Done done) override;

  // Gives `Key::hashed` for the Redis key of an entry.
  static std::optional<std::uint64_t> entry_named(std::string_view key, std::string_view prefix);

 private:
  class Errand;
  class Lock;

  [[nodiscard]] boost::intrusive_ptr<cache::Entry> adopt(std::string_view value, const session::Fetch& fetch) const;
  [[nodiscard]] std::string publishable(const cache::Entry& entry, session::Position known) const;

  net::asio::io_context& thread_;
  cache::Versions& versions_;
  Shelf shelf_;
  std::string token_prefix_;
  std::uint64_t tokens_ = 0;
};

}  // namespace cistern::fleet
