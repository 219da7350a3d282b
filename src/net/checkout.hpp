#pragma once

#include <memory>
#include <vector>

#include "net/server_link.hpp"

namespace cistern::net {

// Gets one client a link that is logged in as it is, and has its settings.
class Checkout {
 public:
  // One of the two is given.
  using Done = std::function<void(std::shared_ptr<ServerLink>, const policy::Refusal&)>;

  explicit Checkout(Route& route) : route_(route) {}
  Checkout(const Checkout&) = delete;
  Checkout& operator=(const Checkout&) = delete;
  ~Checkout() { stop(); }

  // Null unless an idle one can be used as it is.
  std::shared_ptr<ServerLink> take_ready(const pool::CheckoutRequest& request);
  // It gives up an earlier call, whose `done` is then never called.
  void begin(const pool::CheckoutRequest& request, Done done);
  [[nodiscard]] bool is_queued() const;
  void tick(cache::Instant now);
  void abandon();
  void stop();

 private:
  class Attempt;

  [[nodiscard]] std::size_t choose_host(const pool::CheckoutRequest& request) const;
  const std::shared_ptr<Pool>& pool_for(const pool::CheckoutRequest& request, std::size_t host);
  void start(const pool::CheckoutRequest& request, std::size_t host);
  void finish(std::shared_ptr<ServerLink> link, const policy::Refusal& refusal);
  void drop_pools();
  void report_pins(const Pool& pool, std::string_view outcome) const;

  Route& route_;
  std::shared_ptr<pool::AccountState> account_state_;
  std::vector<std::shared_ptr<Pool>> pools_;  // By host.
  std::shared_ptr<Attempt> attempt_;
  Done done_;
  cache::Instant since_;  // It began to wait, or a pause ended.
};

// Cancels what a link is running, over another connection.
void cancel_on(Route& route, const ServerLink& link, const pool::CheckoutRequest& request,
               const std::function<void()>& done);

}  // namespace cistern::net
