#include "app/admin_services.hpp"
#include "app/status_log.hpp"

#include <malloc.h>

#include <utility>

namespace cistern::app {
namespace {

constexpr std::chrono::milliseconds poll_interval{200};
constexpr unsigned polls_between_trims = 25;

}  // namespace

AdminServices::AdminServices(admin::ProxyView proxy, std::function<void(bool)> poll_files)
    : proxy_(std::move(proxy)), poll_files_(std::move(poll_files)), console_state_{registry_, proxy_.rule_manager} {
  admin::add_help(registry_);
  for (const auto add :
       {admin::add_explain, admin::add_rules, admin::add_flushes, admin::add_advice, admin::add_digest_tables,
        admin::add_statistics, admin::add_background, admin::add_proxysql_rules, admin::add_proxysql_statistics}) {
    add(registry_, proxy_);
  }
  admin::add_controls(registry_, proxy_, console_state_.closing);
  if (proxy_.hub != nullptr) sharing_.emplace(proxy_.rule_manager, *proxy_.hub).exchange();
  console_state_.certificate = proxy_.certificate;
  console_state_.accounts.push_back({"admin", proxy_.settings.admin_password, true});
  if (!proxy_.settings.viewer_password.empty())
    console_state_.accounts.push_back({"viewer", proxy_.settings.viewer_password});
  if (proxy_.settings.http) router_.emplace(proxy_, console_state_);
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch_files(stop); });
}

void AdminServices::request_reload() {
  const std::scoped_lock lock(mutex_);
  reload_requested_ = true;
  wake_.notify_one();
}

void AdminServices::watch_files(const std::stop_token& stop) {
  bool pins_reported = false;
  std::vector<StatusLog> status_logs(proxy_.monitors.begin(), proxy_.monitors.end());
  for (unsigned polls = 1; !stop.stop_requested(); ++polls) {
    std::unique_lock lock(mutex_);
    const bool at_once =
        wake_.wait_for(lock, stop, poll_interval, [this] { return std::exchange(reload_requested_, false); });
    lock.unlock();
    proxy_.rule_manager.poll(at_once);
    poll_files_(at_once);
    for (StatusLog& log : status_logs) log.poll(std::chrono::steady_clock::now());
    if (!pins_reported && proxy_.store.usage().pins_refused > 0) {
      pins_reported = true;
      spdlog::warn("pinned results have filled --pin-memory, so further ones can be evicted");
    }
    for (policy::Backend* backend : proxy_.backends) backend->judge.poll(*backend, std::chrono::steady_clock::now());
    if (sharing_) sharing_->exchange();
    if (router_) router_->sample();
    // What one thread's entries have freed is of no use to another's, unless it goes back to the kernel.
    if (polls % polls_between_trims == 0) malloc_trim(0);
  }
}

}  // namespace cistern::app
