#include "app/back_office.hpp"

#include <utility>

namespace cistern::app {
namespace {

constexpr std::chrono::milliseconds poll_interval{200};

admin::Rows members(fleet::Hub* hub) {
  admin::Rows rows;
  for (const fleet::Peer& peer : hub != nullptr ? hub->peers() : std::vector<fleet::Peer>()) {
    rows.push_back({peer.backend, peer.name, admin::number(peer.is_self),
                    peer.lag ? admin::Cell(*peer.lag) : admin::Cell(), admin::text_or_null(peer.error)});
  }
  return rows;
}

}  // namespace

BackOffice::BackOffice(admin::Site site, fleet::Hub* hub, std::function<void(bool)> poll_files)
    : site_(std::move(site)), poll_files_(std::move(poll_files)), office_{menu_, site_.keeper} {
  admin::add_help(menu_);
  for (const auto add : {admin::add_explain, admin::add_rules, admin::add_flushes, admin::add_statistics,
                         admin::add_proxysql_rules, admin::add_proxysql_statistics}) {
    add(menu_, site_);
  }
  menu_.tables.push_back({"members", "The fleet's instances", admin::columns_of("backend name self:b lag_ms:i error"),
                          [hub](const admin::Draft&) { return members(hub); }});
  if (hub != nullptr) sharing_.emplace(site_.keeper, *hub).exchange();
  office_.accounts.push_back({"admin", site_.settings.admin_password, true});
  if (!site_.settings.viewer_password.empty()) office_.accounts.push_back({"viewer", site_.settings.viewer_password});
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch_files(stop); });
}

void BackOffice::request_reload() {
  const std::scoped_lock lock(mutex_);
  reload_requested_ = true;
  wake_.notify_one();
}

void BackOffice::watch_files(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    const bool at_once =
        wake_.wait_for(lock, stop, poll_interval, [this] { return std::exchange(reload_requested_, false); });
    lock.unlock();
    site_.keeper.poll(at_once);
    poll_files_(at_once);
    if (sharing_) sharing_->exchange();
  }
}

}  // namespace cistern::app
