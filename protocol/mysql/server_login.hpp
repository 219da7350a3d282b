// The server's side of a login by mysql_native_password or caching_sha2_password. Neither sends the password.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cistern::protocol::mysql {

inline constexpr std::string_view native_plugin = "mysql_native_password";
inline constexpr std::string_view sha2_plugin = "caching_sha2_password";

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

// What a server keeps in place of a password that is not empty. Without either, no login is accepted.
struct PasswordHashes {
  static PasswordHashes from_password(std::string_view password);

  std::string native;  // SHA-1, twice.
  std::string sha2;    // SHA-256, twice. If it is empty, clients are switched to the other plugin.
};

class ServerLogin {
 public:
  enum class Verdict : std::uint8_t { pending, accepted, refused };
  // Send `payload` unless it is empty. Then read the client's answer, or send an OK or an error.
  struct Step {
    Verdict verdict;
    std::string payload;
  };

  // `nonce` is the greeting's.
  ServerLogin(PasswordHashes hashes, std::string nonce);

  Step start(const Credentials& credentials);
  Step receive(std::string_view proof);

  // Once accepted: the password hashed once, by `plugin()`. That is enough to answer a server's own nonce.
  [[nodiscard]] const std::string& first_hash() const { return first_hash_; }
  [[nodiscard]] std::string_view plugin() const { return plugin_; }

 private:
  PasswordHashes hashes_;
  std::string nonce_;
  std::string_view plugin_ = native_plugin;
  std::string first_hash_;
};

}  // namespace cistern::protocol::mysql
