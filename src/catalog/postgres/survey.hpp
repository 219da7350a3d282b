// One connection that tells of every database whether its catalog can have changed, so that most need no connection.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "catalog/postgres/connection.hpp"

namespace cistern::catalog::postgres {

// What the server showed of one database at one moment.
struct Sighting {
  std::uint64_t server = 0;  // Its run, its configuration and its roles.
  std::uint64_t snapshot_before = 0;
  std::optional<std::uint64_t> activity;  // The database's sessions and counts of rows. Absent while one is at work.
  std::uint64_t snapshot_after = 0;

  // Call on one from before a load. Returns true if nothing has committed in the database since.
  bool still_holds_at(const Sighting& later);
};

// Thread-safe.
class Survey {
 public:
  explicit Survey(config::Backend backend) : backend_(std::move(backend)) {}

  // From a round that began no earlier than `since`. Absent if the server cannot be asked.
  std::optional<Sighting> sight(const std::string& database, Clock::time_point since, bool is_one_of_many,
                                const std::stop_token& stop);

 private:
  void ask(Connection& connection, Clock::time_point now, bool follows_sessions);

  const config::Backend backend_;
  std::mutex mutex_;
  std::optional<Connection> connection_;
  Clock::time_point began_;
  Clock::time_point next_login_;
  Clock::time_point last_commit_;
  std::uint64_t run_ = 0;
  std::uint64_t roles_ = 0;
  Sighting common_;
  std::map<std::string, std::uint64_t> activity_;
};

}  // namespace cistern::catalog::postgres
