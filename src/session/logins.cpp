#include "session/logins.hpp"

#include "protocol/bytes.hpp"
#include "protocol/crypto.hpp"

namespace cistern::session {
namespace {

constexpr std::chrono::milliseconds failure_cost{200};
constexpr std::chrono::seconds greeting_lifetime{1};
constexpr int free_failures = 10;

std::string new_key(Engine engine) {
  std::string bytes = protocol::random_bytes(8);
  bytes[0] = static_cast<char>((static_cast<std::uint8_t>(bytes[0]) & 0x3FU) | 0x40U);
  return engine == Engine::postgres ? bytes : std::to_string(protocol::Reader(bytes).big_endian(4));
}

}  // namespace

Logins::Caller::Caller(Logins& logins, Engine engine, cache::Waker waker) : logins_(logins), waker_(std::move(waker)) {
  const std::scoped_lock lock(logins.mutex_);
  for (bool fresh = false; !fresh;) std::tie(place_, fresh) = logins.callers_.emplace(new_key(engine), this);
}

Logins::Caller::~Caller() {
  const std::scoped_lock lock(logins_.mutex_);
  logins_.callers_.erase(place_);
}

void Logins::Caller::set_user(const std::string& user) {
  const std::scoped_lock lock(logins_.mutex_);
  user_ = user;
}

Logins::Reach Logins::interrupt(std::string_view key, const std::string* user, bool kill) {
  const std::scoped_lock lock(mutex_);
  const auto found = callers_.find(key);
  if (found == callers_.end()) return Reach::unknown;
  Caller& caller = *found->second;
  if (user != nullptr && *user != caller.user_) return Reach::denied;
  (kill ? caller.killed : caller.cancelled) = true;
  caller.waker_();
  return Reach::done;
}

bool Logins::take_duty_to_knock(cache::Instant now) {
  const std::scoped_lock lock(mutex_);
  if (now < next_knock_) return false;
  next_knock_ = now + greeting_lifetime;
  return true;
}

bool Logins::must_wait(std::string_view who, cache::Instant now) {
  return debt(who).load() > now + (free_failures * failure_cost);
}

void Logins::failed(std::string_view who, cache::Instant now) {
  debt(who) = std::max(debt(who).load(), now) + failure_cost;
}

}  // namespace cistern::session
