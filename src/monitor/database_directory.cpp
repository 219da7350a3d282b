#include "monitor/database_directory.hpp"

#include <utility>

#include "catalog/failure.hpp"
#include "catalog/problem_log.hpp"
#include "protocol/crypto.hpp"
#include "rules/mistake.hpp"
#include "sql/words.hpp"

namespace cistern::monitor {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t max_users = 10'000;
constexpr std::size_t longest_name = 256;
// A client can be served from the cache while the server is silent, so it is checked against the last verifier then.
constexpr std::chrono::milliseconds patience{500};
// An open connection would block DROP DATABASE, which waits for five seconds.
constexpr std::chrono::seconds longest_idle{3};

std::shared_ptr<const config::User> to_user(const std::string& name, const catalog::Verifier& verifier) {
  const std::string& plugin = verifier.plugin;
  if (sql::one_of(plugin, {"", "mysql_native_password", "caching_sha2_password", "sha256_password"})) {
    std::optional<config::User> user = config::user_with_verifier(name, verifier.text);
    if (user) user->is_likely_account = !plugin.empty();
    // One without a password is refused like any wrong password.
    return user ? std::make_shared<const config::User>(std::move(*user)) : nullptr;
  }
  config::User user;
  user.hashes.is_kept_elsewhere =
      sql::one_of(plugin, {"AWSAuthenticationPlugin", "aad_auth", "authentication_ldap_simple", "authentication_pam",
                           "cleartext_plugin_server", "cloudsql_iam_authentication", "pam"});
  if (!user.hashes.is_kept_elsewhere) {
    user.obstacle = "the account uses the plugin " + rules::quote(plugin) +
                    ", which Cistern cannot use on connections of its own; change the account, or relay its logins";
  }
  // The database keeps no secret for it that other instances could share.
  user.signing_key = protocol::random_bytes(32);
  return std::make_shared<const config::User>(std::move(user));
}

}  // namespace

DatabaseDirectory::DatabaseDirectory(std::string backend_name, Connect connect, const invalidation::Versions& versions,
                                     std::chrono::milliseconds max_age)
    : backend_name_(std::move(backend_name)),
      connect_(std::move(connect)),
      versions_(versions),
      max_age_(max_age),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

std::optional<DatabaseDirectory::Answer> DatabaseDirectory::find(const std::string& name, cache::Instant since,
                                                                 const cache::Waker& wake) {
  if (name.size() > longest_name) return Answer();
  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= max_users && !entries_.contains(name)) {
    std::erase_if(entries_, [](const auto& each) { return each.second.waiters.empty(); });
    if (entries_.size() >= max_users) return Answer{.failure = "too many users are logging in at once"};
  }
  Entry& entry = entries_[name];
  if (is_current(entry, since)) return entry.answer;
  if (entry.waiters.empty()) queue_.push_back(name);
  entry.waiters.push_back(wake);
  wake_.notify_one();
  return entry.answer.user && Clock::now() - since > patience ? std::optional(entry.answer) : std::nullopt;
}

std::shared_ptr<const config::User> DatabaseDirectory::known(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : found->second.answer.user;
}

void DatabaseDirectory::doubt(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = entries_.find(name); found != entries_.end()) found->second.asked = cache::Instant::min();
}

// ALTER USER through Cistern stamps every definition.
bool DatabaseDirectory::is_current(const Entry& entry, cache::Instant since) const {
  if (entry.asked >= since) return true;
  return entry.answer.user && entry.asked + max_age_ >= since &&
         versions_.unstamped_since(invalidation::all_definitions, entry.stamp);
}

void DatabaseDirectory::run(const std::stop_token& stop) {
  catalog::ProblemLog problem_log(backend_name_);
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    if (!wake_.wait_for(lock, stop, longest_idle, [this] { return !queue_.empty(); })) {
      lock.unlock();
      connection_ = nullptr;
      continue;
    }
    const std::string name = std::move(queue_.front());
    queue_.pop_front();
    Entry fresh{entries_[name].verifier, entries_[name].answer, Clock::now(), versions_.now()};
    lock.unlock();

    read(name, fresh, stop);
    const std::string& failure = fresh.answer.failure;
    problem_log.report(failure.empty() ? std::vector<std::string>() : std::vector{failure});
    lock.lock();
    const std::vector<cache::Waker> waiters = std::exchange(entries_[name], std::move(fresh)).waiters;
    lock.unlock();
    for (const cache::Waker& wake : waiters) wake();
  }
}

void DatabaseDirectory::read(const std::string& name, Entry& entry, const std::stop_token& stop) {
  // The server may have ended an old connection, so a failure on one is not believed.
  for (bool is_new = false; !is_new;) {
    is_new = !connection_;
    try {
      if (is_new) connection_ = connect_(stop);
      std::optional<catalog::Verifier> verifier = connection_(name);
      if (verifier != entry.verifier || !entry.answer.user)
        entry.answer = {verifier ? to_user(name, *verifier) : nullptr};
      entry.verifier = std::move(verifier);
      return;
    } catch (const catalog::Failure& failure) {
      connection_ = nullptr;
      const bool keeps_last = failure.kind() == catalog::Failure::Kind::unreachable && entry.answer.user;
      if (is_new && !keeps_last)
        entry.answer = {.failure =
                            catalog::one_line(std::string("cannot read the user's verifier: ") + failure.what())};
    }
  }
}

}  // namespace cistern::monitor
