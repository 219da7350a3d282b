// The dashboard's data and its one change. Both go through the console, with the console's accounts.
#pragma once

#include <deque>
#include <mutex>

#include "admin/console.hpp"
#include "admin/proxy_view.hpp"
#include "web/server.hpp"

namespace cistern::web {

class Dashboard {
 public:
  Dashboard(const admin::ProxyView& proxy, admin::ConsoleState& console_state)
      : proxy_(proxy), console_state_(console_state) {}

  // Adds a point to the charts when one is due. From any thread.
  void sample();
  // From one thread.
  Response answer(const Request& request);

 private:
  struct Sample {
    cache::Instant time;
    stats::Traffic served;
    stats::Traffic all;
  };

  [[nodiscard]] const admin::Account* log_in(const Request& request) const;
  Response state(const admin::Account& account);
  Response switch_rule(const admin::Account& account, const std::string& body);

  const admin::ProxyView& proxy_;
  admin::ConsoleState& console_state_;
  cache::Instant forgiven_at_;
  std::mutex mutex_;  // Over the history.
  std::deque<Sample> history_;
};

}  // namespace cistern::web
