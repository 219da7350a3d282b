// The console, HTTP and the watch on files: what operators use, on threads that serve no client.
#pragma once

#include <condition_variable>
#include <thread>

#include "admin/proxy_view.hpp"
#include "admin/server.hpp"
#include "app/rule_sharing.hpp"
#include "web/router.hpp"

namespace cistern::app {

class AdminServices {
 public:
  AdminServices(admin::ProxyView proxy, std::function<void(bool at_once)> poll_files);

  void adopt(Engine wire, int descriptor) { server_.adopt(wire, descriptor); }
  // Absent without `--http`.
  std::optional<web::Router>& router() { return router_; }
  // For SIGHUP. It returns at once.
  void request_reload();

 private:
  void watch_files(const std::stop_token& stop);

  admin::ProxyView proxy_;
  std::function<void(bool)> poll_files_;
  admin::CommandRegistry registry_;
  admin::ConsoleState console_state_;
  admin::Server server_{console_state_};
  std::optional<RuleSharing> sharing_;
  std::optional<web::Router> router_;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  bool reload_requested_ = false;
  std::jthread watcher_;
};

}  // namespace cistern::app
