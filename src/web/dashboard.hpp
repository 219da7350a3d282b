// The dashboard's logins, its history, and the way to its routes.
#pragma once

#include <deque>
#include <mutex>

#include "admin/proxy_view.hpp"
#include "web/logins.hpp"
#include "web/server.hpp"

namespace cistern::web {

class Dashboard {
 public:
  Dashboard(const admin::ProxyView& proxy, admin::ConsoleState& console_state)
      : proxy_(proxy), console_state_(console_state), logins_(console_state.accounts) {}

  // Adds a point to the charts when one is due. From any thread.
  void sample();
  // From one thread.
  Response answer(const Request& request);

 private:
  struct Sample {
    cache::Instant time;
    stats::Traffic served;
    stats::Traffic relayed;
    std::int64_t net_spared = 0;
  };

  Response answer_as(const admin::Account& account, const Request& request);

  const admin::ProxyView& proxy_;
  admin::ConsoleState& console_state_;
  Logins logins_;
  std::mutex mutex_;  // Over the history.
  std::deque<Sample> history_;
};

}  // namespace cistern::web
