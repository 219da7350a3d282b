#include "pool/client_keys.hpp"

#include <algorithm>

#include "protocol/bytes.hpp"
#include "protocol/crypto.hpp"

namespace cistern::pool {
namespace {

std::string new_key(Engine engine) {
  std::string bytes = protocol::random_bytes(8);
  bytes[0] = static_cast<char>((static_cast<std::uint8_t>(bytes[0]) & 0x3FU) | 0x40U);
  return engine == Engine::postgres ? bytes : std::to_string(protocol::Reader(bytes).big_endian(4));
}

}  // namespace

ClientKeys::Registration::Registration(ClientKeys& keys, Engine engine, cache::Waker waker)
    : keys_(keys), waker_(std::move(waker)) {
  const std::scoped_lock lock(keys.mutex_);
  for (bool fresh = false; !fresh;) std::tie(place_, fresh) = keys.clients_.emplace(new_key(engine), this);
}

ClientKeys::Registration::~Registration() {
  const std::scoped_lock lock(keys_.mutex_);
  keys_.clients_.erase(place_);
}

void ClientKeys::Registration::set_user(const std::string& user) {
  const std::scoped_lock lock(keys_.mutex_);
  user_ = user;
}

ClientKeys::Outcome ClientKeys::interrupt(std::string_view key, const std::string* user, Interrupt kind) {
  const std::scoped_lock lock(mutex_);
  const auto found = clients_.find(key);
  if (found == clients_.end()) return Outcome::unknown_key;
  Registration& client = *found->second;
  if (user != nullptr && *user != client.user_) return Outcome::denied;
  client.interrupt_ = std::max(client.interrupt_.load(), kind);
  client.waker_();
  return Outcome::delivered;
}

}  // namespace cistern::pool
