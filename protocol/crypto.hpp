// The primitives that logins are made of. Every string holds raw bytes.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace cistern::protocol {

std::string md5_hex(std::string_view bytes);
std::string sha1(std::string_view bytes);
std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);
std::string pbkdf2_sha256(std::string_view password, std::string_view salt, unsigned rounds);
// At most 256.
std::string random_bytes(std::size_t size);

// Empty when the sizes differ.
std::string exclusive_or(std::string_view left, std::string_view right);
// Its time does not depend on where the two differ.
bool same_secret(std::string_view left, std::string_view right);

std::string to_hex(std::string_view bytes);
std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

}  // namespace cistern::protocol
