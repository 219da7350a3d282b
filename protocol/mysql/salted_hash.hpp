// What MySQL 8 keeps of a password for caching_sha2_password and sha256_password. Both use SHA-crypt with a salt of 20
// bytes, which is more than the system's crypt() takes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cistern::protocol::mysql {

struct SaltedHash {
  // As in mysql.user: $A$ROUNDS$SALTDIGEST, or $5$SALT$DIGEST.
  static std::optional<SaltedHash> parse(std::string_view text);

  [[nodiscard]] bool accepts(std::string_view password) const;

  unsigned rounds = 0;
  std::string salt;
  std::string digest;
};

}  // namespace cistern::protocol::mysql
