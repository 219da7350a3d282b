// The server's side of a login. It asks for the password itself only where a proof cannot be checked.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/mysql/salted_hash.hpp"

namespace cistern::protocol::mysql {

inline constexpr std::string_view native_plugin = "mysql_native_password";
inline constexpr std::string_view sha2_plugin = "caching_sha2_password";
inline constexpr std::string_view sha256_plugin = "sha256_password";
inline constexpr std::string_view clear_plugin = "mysql_clear_password";

// 20 random bytes, none of them zero.
std::string make_nonce();

struct ServerGreeting {
  std::string_view version;
  std::uint32_t connection_id = 0;
  std::uint64_t capabilities = 0;
  std::uint16_t status = 0;
  std::string_view nonce;
  std::uint8_t collation = 45;  // utf8mb4_general_ci. Some clients adopt it.
};
// The payload. It proposes mysql_native_password.
std::string encode(const ServerGreeting& greeting);

// What a client offers in its first packet.
struct Credentials {
  std::uint64_t capabilities = 0;  // Those that both sides have.
  std::string user;
  std::string database;
  std::string plugin;
  std::string proof;
  std::uint8_t collation = 0;
};
std::optional<Credentials> decode_credentials(std::string_view payload, std::uint64_t offered);

// What a server keeps in place of a password that is not empty. Without any, no login is accepted.
struct PasswordHashes {
  static PasswordHashes from_password(std::string_view password);

  std::string native;  // SHA-1, twice.
  std::string sha2;    // SHA-256, twice.
  std::optional<SaltedHash> salted;
  bool is_kept_elsewhere = false;  // Any password is taken, by mysql_clear_password, for another to check.
};

class ServerLogin {
 public:
  enum class Verdict : std::uint8_t { pending, accepted, refused };
  // Send `payload` unless it is empty. Then read the client's answer, or send an OK or an error.
  struct Step {
    Verdict verdict;
    std::string payload;
  };

  // `nonce` is the greeting's. A client on a private connection gives a password without RSA.
  ServerLogin(PasswordHashes hashes, std::string nonce, bool is_private = false);

  Step start(const Credentials& credentials);
  Step receive(std::string_view proof);

  // Once accepted: the password hashed once, by `plugin()`. That is enough to answer a server's own nonce.
  [[nodiscard]] const std::string& first_hash() const { return first_hash_; }
  [[nodiscard]] std::string_view plugin() const { return plugin_; }
  // Once accepted, if the client had to give it.
  [[nodiscard]] const std::string& password() const { return password_; }

 private:
  enum class Awaits : std::uint8_t { proof, password };

  Step check_proof(std::string_view proof);
  Step check_password(std::string_view payload);

  PasswordHashes hashes_;
  std::string nonce_;
  bool is_private_;
  Awaits awaits_ = Awaits::proof;
  std::string password_;
  std::string_view plugin_ = native_plugin;
  std::string first_hash_;
};

}  // namespace cistern::protocol::mysql
