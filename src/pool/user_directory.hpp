#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <semaphore>
#include <string>

#include "cache/flights.hpp"
#include "config/users.hpp"

namespace cistern::pool {

// Where Cistern finds what to check a client's login against: the users file, or the database. Thread-safe.
class UserDirectory {
 public:
  struct Answer {
    std::shared_ptr<const config::User> user;  // Null if there is none of that name.
    std::string failure;                       // Why it cannot tell.
  };

  UserDirectory() = default;
  UserDirectory(const UserDirectory&) = delete;
  UserDirectory& operator=(const UserDirectory&) = delete;
  virtual ~UserDirectory() = default;

  // `since` is when the caller first asked. If there is no answer yet, `wake` is called when there may be.
  virtual std::optional<Answer> find(const std::string& name, cache::Instant since, const cache::Waker& wake) = 0;
  // The same, for a thread that serves no client.
  Answer wait_for(const std::string& name) {
    constexpr std::chrono::milliseconds longest_sleep{100};
    const auto woken = std::make_shared<std::counting_semaphore<>>(0);
    for (const cache::Instant since = std::chrono::steady_clock::now();;) {
      if (std::optional<Answer> answer = find(name, since, [woken] { woken->release(); })) return std::move(*answer);
      std::ignore = woken->try_acquire_for(longest_sleep);
    }
  }
  // The last answer, however old.
  [[nodiscard]] virtual std::shared_ptr<const config::User> known(const std::string& name) const = 0;
  // A client's proof did not fit, so the password may have changed.
  virtual void doubt(const std::string& /*name*/) {}
  // Whether the user's sessions are to end.
  [[nodiscard]] virtual bool has_removed(const std::string& name) const = 0;
  // Whether some MySQL client may have to give its password itself, and not only a proof.
  [[nodiscard]] virtual bool may_need_passwords() const = 0;
  // No waker is called after this.
  virtual void stop() {}
};

class FileDirectory final : public UserDirectory {
 public:
  explicit FileDirectory(std::function<std::shared_ptr<const config::Users>()> users) : users_(std::move(users)) {}

  std::optional<Answer> find(const std::string& name, cache::Instant /*since*/, const cache::Waker& /*wake*/) override {
    return Answer{known(name)};
  }
  [[nodiscard]] std::shared_ptr<const config::User> known(const std::string& name) const override {
    const std::shared_ptr<const config::Users> users = users_();
    const auto found = users->by_name.find(name);
    return found == users->by_name.end() ? nullptr : std::shared_ptr<const config::User>(users, &found->second);
  }
  [[nodiscard]] bool has_removed(const std::string& name) const override { return known(name) == nullptr; }
  [[nodiscard]] bool may_need_passwords() const override { return users_()->has_salted_hashes; }

 private:
  std::function<std::shared_ptr<const config::Users>()> users_;
};

}  // namespace cistern::pool
