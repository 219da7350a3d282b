// One round of checks on a backend's server: is it still the one that the host name leads to, and which other instances
// use it? The result goes into each database's `Freshness`. It has no thread and no clock of its own.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "monitor/catalog_manager.hpp"
#include "monitor/instances.hpp"
#include "monitor/presence.hpp"
#include "policy/backend.hpp"

namespace cistern::monitor {

inline constexpr std::chrono::milliseconds check_interval{500};

class ServerCheck {
 public:
  using Instant = std::chrono::steady_clock::time_point;
  using Watched = CatalogManager::Watched;
  // The name leads to another server. Connections that were opened before the stamp, if one is given, are to end.
  using OnMove = std::function<void(std::optional<invalidation::Stamp> opened_before)>;

  ServerCheck(policy::Backend& backend, Connect connect, OnMove on_move);

  // `suspicious`: a client has reached some other server. Throws `catalog::Failure`, and may then be called again.
  void run(const std::vector<Watched>& watched, Instant now, bool suspicious, const std::stop_token& stop);

 private:
  [[nodiscard]] Instance describe(const std::vector<Watched>& watched, Instant now) const;
  OthersSeen look(const Instance& self);
  [[nodiscard]] bool is_login_due(const std::vector<Watched>& watched, Instant now, bool suspicious) const;
  void log_in(Instant now, const std::stop_token& stop);
  [[nodiscard]] bool is_other_servers(const Watched& watched) const;
  void publish(const Watched& watched, const Instance& self, const OthersSeen& seen, Instant now);

  policy::Backend& backend_;
  const Connect connect_;
  const OnMove on_move_;
  const std::string name_;

  std::unique_ptr<Presence> presence_;
  Facts stated_;
  std::uint64_t identity_ = 0;  // Zero until the first login.
  bool writable_ = false;
  invalidation::Stamp last_answer_{};
  Instant last_login_;
};

}  // namespace cistern::monitor
