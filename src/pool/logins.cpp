#include "pool/logins.hpp"

namespace cistern::pool {

std::shared_ptr<const Secret> Logins::secret_of(const std::string& user) const {
  const std::shared_ptr<const config::User> entry = directory.known(user);
  if (entry && (!entry->password.empty() || !entry->md5_hash.empty()))
    return std::make_shared<const Secret>(Secret{.keys = {entry->password}, .md5_hash = entry->md5_hash});
  const std::scoped_lock lock(mutex_);
  const auto found = secrets_.find(user);
  return found == secrets_.end() ? nullptr : found->second;
}

bool Logins::needs_trial(const std::string& user, const Secret& secret) const {
  if (secret.check != Secret::Check::by_likely_account) return secret.check == Secret::Check::none;
  const std::shared_ptr<const Secret> accepted = secret_of(user);
  return !accepted || accepted->origin != secret.origin;
}

void Logins::keep_secret(const std::string& user, std::shared_ptr<const Secret> secret) {
  const std::scoped_lock lock(mutex_);
  secrets_[user].swap(secret);
}

}  // namespace cistern::pool
