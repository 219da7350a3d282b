// The console, HTTP and the watch on files: what operators use, on threads that serve no client.
#pragma once

#include <condition_variable>
#include <thread>

#include "admin/server.hpp"
#include "admin/site.hpp"
#include "app/rule_sharing.hpp"
#include "web/portal.hpp"

namespace cistern::app {

class BackOffice {
 public:
  BackOffice(admin::Site site, std::function<void(bool at_once)> poll_files);

  void adopt(Engine wire, int descriptor) { server_.adopt(wire, descriptor); }
  // Absent without `--http`.
  std::optional<web::Portal>& portal() { return portal_; }
  // For SIGHUP. It returns at once.
  void request_reload();

 private:
  void watch_files(const std::stop_token& stop);

  admin::Site site_;
  std::function<void(bool)> poll_files_;
  admin::Menu menu_;
  admin::Office office_;
  admin::Server server_{office_};
  std::optional<RuleSharing> sharing_;
  std::optional<web::Portal> portal_;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  bool reload_requested_ = false;
  std::jthread watcher_;
};

}  // namespace cistern::app
