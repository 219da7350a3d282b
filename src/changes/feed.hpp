// One stream of changes, on a thread of its own. It marks what the stream shows, and proves that it is current.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "changes/commit_filter.hpp"
#include "changes/stream.hpp"
#include "monitor/catalog_manager.hpp"
#include "policy/backend.hpp"

namespace cistern::changes {

// What all feeds of one backend share.
struct FeedContext {
  const config::Backend& config;
  const config::Settings& settings;
  policy::Backend& backend;
  monitor::CatalogManager& catalog_manager;
  std::atomic<std::uint64_t> unpredicted_commits{0};
};

class Feed {
 public:
  enum class Phase : std::uint8_t {
    starting,
    following,
    broken,       // It is being started again.
    blocked,      // The server will not have it.
    crowded_out,  // Likewise, for lack of WAL senders or slots, which holds for every database.
  };

  struct Status {
    Phase phase = Phase::starting;
    std::string error;
    std::string unfollowed;
  };

  Feed(FeedContext& context, std::string database, std::shared_ptr<const catalog::Published> published);

  // From any thread.
  [[nodiscard]] Status status() const;

 private:
  // The log ended at `end` when the server was asked.
  struct Proof {
    Clock::time_point asked;
    std::uint64_t end = 0;
  };

  void run(const std::stop_token& stop);
  // Returns how long to wait before the next attempt.
  Clock::duration note_failure(const std::exception& error, bool was_open);
  void follow(Stream& stream, const std::stop_token& stop);
  bool filter_commits(std::vector<Commit> arrived, CommitFilter& filter, std::vector<Commit>& outside);
  void apply_visible(const LogStatus& status, std::vector<Commit>& commits);
  void apply(policy::Notice notice) const;
  void share_schema_changes();
  void report_current(Stream& stream, Clock::time_point as_of);

  FeedContext& context_;
  const std::string database_;
  const std::shared_ptr<const catalog::Published> published_;

  // The thread's own.
  std::shared_ptr<const catalog::Schema> shared_schema_;
  std::optional<std::uint64_t> reported_in_;  // The fleet's epoch at this stream's last proof.
  Clock::time_point next_listing_;
  unsigned failures_ = 0;

  mutable std::mutex mutex_;
  Status status_;
  std::jthread thread_;
};

}  // namespace cistern::changes
