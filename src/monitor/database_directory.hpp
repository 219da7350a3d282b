#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "catalog/verifiers.hpp"
#include "invalidation/versions.hpp"
#include "pool/user_directory.hpp"

namespace cistern::monitor {

// The database's own users. A thread reads a name's verifier when a login finds it missing or old, so nothing is asked
// while nobody logs in.
class DatabaseDirectory final : public pool::UserDirectory {
 public:
  using Connect = std::function<catalog::ReadVerifier(std::stop_token)>;

  DatabaseDirectory(std::string backend_name, Connect connect, const invalidation::Versions& versions,
                    std::chrono::milliseconds max_age);

  std::optional<Answer> find(const std::string& name, cache::Instant since, const cache::Waker& wake) override;
  [[nodiscard]] std::shared_ptr<const config::User> known(const std::string& name) const override;
  void doubt(const std::string& name) override;
  // The server refuses the next connection of one that it has dropped.
  [[nodiscard]] bool has_removed(const std::string& /*name*/) const override { return false; }
  [[nodiscard]] bool may_need_passwords() const override { return true; }
  void stop() override { thread_ = {}; }

 private:
  struct Entry {
    std::optional<catalog::Verifier> verifier;
    Answer answer;
    cache::Instant asked;  // When the query for that answer began.
    invalidation::Stamp stamp{};
    std::vector<cache::Waker> waiters;  // It is queued or being read if there are any.
  };

  [[nodiscard]] bool is_current(const Entry& entry, cache::Instant since) const;
  void run(const std::stop_token& stop);
  void read(const std::string& name, Entry& entry, const std::stop_token& stop);

  const std::string backend_name_;
  const Connect connect_;
  const invalidation::Versions& versions_;
  const std::chrono::milliseconds max_age_;
  catalog::ReadVerifier connection_;  // Only for the thread.

  mutable std::mutex mutex_;
  std::condition_variable_any wake_;
  std::map<std::string, Entry> entries_;
  std::deque<std::string> queue_;
  std::jthread thread_;
};

}  // namespace cistern::monitor
