// The client's side of a login, and the RSA exchange that caching_sha2_password uses where there is no TLS.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cistern::protocol::mysql {

// What a server says after a fast caching_sha2_password login has failed, and what a client answers without TLS.
inline constexpr std::string_view full_login_needed = "\1\4";
inline constexpr std::string_view key_request = "\2";
// sha256_password, which is a full login every time, has a request of its own.
std::string_view key_request_of(std::string_view plugin);

// `first_hash` is the password's SHA-1.
std::string native_proof(std::string_view first_hash, std::string_view nonce);
std::string sha2_proof(std::string_view password, std::string_view nonce);

struct LoginRequest {
  std::uint64_t capabilities = 0;
  std::uint8_t collation = 0;
  std::string_view user;
  std::string_view database;
  std::string_view plugin;
  std::string_view proof;
};
// Payloads. A request for TLS is the start of a login's.
std::string encode_login(const LoginRequest& request);
std::string encode_change_user(const LoginRequest& request);
inline constexpr std::size_t tls_request_size = 32;

struct PluginSwitch {
  std::string plugin;
  std::string nonce;
};
std::optional<PluginSwitch> decode_plugin_switch(std::string_view payload);

// `password` ends in a zero byte. Each gives nothing if the key or the bytes are unusable.
std::optional<std::string> encrypt_password(std::string_view password, std::string_view nonce,
                                            std::string_view key_pem);
std::optional<std::string> decrypt_password(std::string_view bytes, std::string_view nonce);
// Of a key that this process makes when it is first asked, and that `decrypt_password` uses.
std::string own_public_key();

}  // namespace cistern::protocol::mysql
