#pragma once

#include <memory>
#include <vector>

#include "net/server_link.hpp"

namespace cistern::net {

// Gets one client a link that is logged in as it is, and has its settings.
class Borrower {
 public:
  // One of the two is given.
  using Done = std::function<void(std::shared_ptr<ServerLink>, const session::Refusal&)>;

  explicit Borrower(Route& route) : route_(route) {}
  Borrower(const Borrower&) = delete;
  Borrower& operator=(const Borrower&) = delete;
  ~Borrower() { stop(); }

  // Null unless one is at hand.
  std::shared_ptr<ServerLink> take_ready(const session::Want& want);
  // It gives up an earlier call, whose `done` is then never called.
  void borrow(const session::Want& want, Done done);
  [[nodiscard]] bool is_queued() const;
  void tick(cache::Instant now);
  void stop();

 private:
  class Attempt;

  [[nodiscard]] std::size_t choose_host(const session::Want& want) const;
  const std::shared_ptr<Pool>& pool_for(const session::Want& want, std::size_t host);
  void start(const session::Want& want, std::size_t host);
  void finish(std::shared_ptr<ServerLink> link, const session::Refusal& refusal);
  void drop_pools();

  Route& route_;
  std::shared_ptr<session::Profile> profile_;
  std::vector<std::shared_ptr<Pool>> pools_;  // By host.
  std::shared_ptr<Attempt> attempt_;
  Done done_;
  cache::Instant deadline_;
};

// Cancels what a link is running, over another connection.
void cancel_on(Route& route, const ServerLink& link, const session::Want& want, const std::function<void()>& done);

}  // namespace cistern::net
