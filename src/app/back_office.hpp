// The console and the watch on files: what a DBA uses, on threads that serve no client.
#pragma once

#include <condition_variable>
#include <thread>

#include "admin/server.hpp"
#include "admin/site.hpp"
#include "app/rule_sharing.hpp"

namespace cistern::app {

class BackOffice {
 public:
  // `hub` is null for a lone instance.
  BackOffice(admin::Site site, fleet::Hub* hub, std::function<void(bool at_once)> poll_files);

  void adopt(Engine wire, int descriptor) { server_.adopt(wire, descriptor); }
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

  std::mutex mutex_;
  std::condition_variable_any wake_;
  bool reload_requested_ = false;
  std::jthread watcher_;
};

}  // namespace cistern::app
