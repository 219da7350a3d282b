#include "app/back_office.hpp"
#include "app/status_log.hpp"

#include <malloc.h>

#include <utility>

namespace cistern::app {
namespace {

constexpr std::chrono::milliseconds poll_interval{200};
constexpr unsigned polls_between_trims = 25;

}  // namespace

BackOffice::BackOffice(admin::Site site, std::function<void(bool)> poll_files)
    : site_(std::move(site)), poll_files_(std::move(poll_files)), office_{menu_, site_.keeper} {
  admin::add_help(menu_);
  for (const auto add : {admin::add_explain, admin::add_rules, admin::add_flushes, admin::add_statistics,
                         admin::add_background, admin::add_proxysql_rules, admin::add_proxysql_statistics}) {
    add(menu_, site_);
  }
  if (site_.hub != nullptr) sharing_.emplace(site_.keeper, *site_.hub).exchange();
  office_.accounts.push_back({"admin", site_.settings.admin_password, true});
  if (!site_.settings.viewer_password.empty()) office_.accounts.push_back({"viewer", site_.settings.viewer_password});
  if (site_.settings.http) portal_.emplace(site_, office_);
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch_files(stop); });
}

void BackOffice::request_reload() {
  const std::scoped_lock lock(mutex_);
  reload_requested_ = true;
  wake_.notify_one();
}

void BackOffice::watch_files(const std::stop_token& stop) {
  bool pins_reported = false;
  std::vector<StatusLog> status_logs(site_.monitors.begin(), site_.monitors.end());
  for (unsigned polls = 1; !stop.stop_requested(); ++polls) {
    std::unique_lock lock(mutex_);
    const bool at_once =
        wake_.wait_for(lock, stop, poll_interval, [this] { return std::exchange(reload_requested_, false); });
    lock.unlock();
    site_.keeper.poll(at_once);
    poll_files_(at_once);
    for (StatusLog& log : status_logs) log.poll(std::chrono::steady_clock::now());
    if (!pins_reported && site_.store.usage().pins_refused > 0) {
      pins_reported = true;
      spdlog::warn("pinned results have filled --pin-memory, so further ones can be evicted");
    }
    if (sharing_) sharing_->exchange();
    if (portal_) portal_->sample();
    // What one thread's entries have freed is of no use to another's, unless it goes back to the kernel.
    if (polls % polls_between_trims == 0) malloc_trim(0);
  }
}

}  // namespace cistern::app
