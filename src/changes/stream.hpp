// All that the follower needs from an engine.
#pragma once

#include <stop_token>

#include "catalog/inspect.hpp"
#include "catalog/socket_wait.hpp"
#include "changes/marks.hpp"
#include "policy/carried_commits.hpp"

namespace cistern::changes {

using Clock = catalog::Clock;
using GetSchema = std::function<std::shared_ptr<const catalog::Schema>()>;

struct Commit {
  std::uint64_t id = 0;        // PostgreSQL's transaction, or MySQL's connection.
  std::uint64_t position = 0;  // Of its end.
  Marks marks;
  std::vector<std::pair<policy::CommitKey, std::uint64_t>> keys;  // By which a session may know it.
};

// What the server says of itself at one moment.
struct LogStatus {
  std::uint64_t end = 0;  // Of its log.
  // A commit is in the log before other connections can see it.
  std::function<bool(const Commit&)> is_visible;
};

// It starts at the end of the log. Every member throws `catalog::Failure`.
class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  // Appends whole transactions. It returns when it has read something, or at `until`.
  virtual void read(Clock::time_point until, std::vector<Commit>& commits) = 0;
  // Every commit before this position has been appended.
  [[nodiscard]] virtual std::uint64_t passed() const = 0;
  virtual LogStatus log_status() = 0;
  // As `Schema::server_identity`.
  [[nodiscard]] virtual std::uint64_t server_identity() const = 0;
  // Tables whose writes it does not show.
  virtual std::string unfollowed() { return {}; }
};

struct Origin {
  const config::Backend& backend;
  std::string database;
  std::string publication;
  config::FeedMode mode;
  std::chrono::seconds patience;  // With a transaction that holds up the start.
  GetSchema schema;
  std::stop_token stop;
};

std::unique_ptr<Stream> open_postgres_stream(const Origin& origin);
std::unique_ptr<Stream> open_mysql_stream(const Origin& origin);

// What keeps any feed of the server from starting: each missing setting or grant, with its cure.
std::vector<std::string> postgres_problems(const config::Backend& backend, const std::string& publication,
                                           const std::stop_token& stop);
std::vector<std::string> mysql_problems(const config::Backend& backend, const std::stop_token& stop);

// What keeps one more feed from starting now. Empty if nothing does.
std::string postgres_shortage(const config::Backend& backend);
// Ends the feeds of every instance, as far as the monitor may.
void end_postgres_feeds(const config::Backend& backend, const std::string& database, const std::stop_token& stop);

}  // namespace cistern::changes
