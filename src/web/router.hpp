// The routes of `--http`.
#pragma once

#include "web/dashboard.hpp"

namespace cistern::web {

class Router {
 public:
  Router(const admin::ProxyView& proxy, admin::ConsoleState& console_state);

  void adopt(net::Protocol protocol, int descriptor) { server_.adopt(protocol, descriptor); }
  void sample() { dashboard_.sample(); }
  void withdraw() { draining_ = true; }
  [[nodiscard]] bool was_asked_if_ready() const { return was_asked_if_ready_; }

 private:
  std::optional<Response> answer_quickly(const Request& request);
  Response readiness();

  const admin::ProxyView& proxy_;
  Dashboard dashboard_;
  std::size_t backends_reached_ = 0;
  std::atomic<bool> draining_{false};
  std::atomic<bool> was_asked_if_ready_{false};
  Server server_;
};

}  // namespace cistern::web
