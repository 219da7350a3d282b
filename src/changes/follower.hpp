// Follows a backend's change feeds: one for each PostgreSQL database in use, or one for a MySQL server.
#pragma once

#include <condition_variable>
#include <map>
#include <thread>

#include "catalog/keeper.hpp"
#include "changes/stream.hpp"
#include "fleet/hub.hpp"

namespace cistern::changes {

struct FeedStatus {
  std::string database;
  std::string state;  // starting, following, failed, or elsewhere when another instance has the duty.
  std::optional<std::chrono::milliseconds> lag;
  std::string error;
  std::string unfollowed;
};

class Follower {
 public:
  struct Parts {
    const config::Backend& config;
    const config::Settings& settings;
    session::Backend& backend;
    catalog::Keeper& keeper;
    fleet::Hub* hub;  // Null for a lone instance.
  };

  explicit Follower(Parts parts);
  ~Follower();

  [[nodiscard]] const std::string& backend() const { return parts_.config.name; }
  // From any thread.
  [[nodiscard]] std::vector<FeedStatus> status() const;

 private:
  class Feed;

  void supervise(const std::stop_token& stop);

  Parts parts_;
  mutable std::mutex mutex_;
  std::condition_variable_any pause_;
  std::map<std::string, std::unique_ptr<Feed>> feeds_;  // Null where another instance follows.
  std::jthread thread_;
};

// For `cistern check`.
std::vector<catalog::Finding> inspect(const config::Backend& backend, const config::Settings& settings);

}  // namespace cistern::changes
