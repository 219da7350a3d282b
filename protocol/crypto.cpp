#include "protocol/crypto.hpp"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <unistd.h>
#include <array>
#include <boost/algorithm/hex.hpp>

#include <algorithm>
#include <cstdlib>
#include <functional>

namespace cistern::protocol {
namespace {

const unsigned char* in(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.begin()); }
unsigned char* out(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }
int length(std::string_view bytes) { return static_cast<int>(bytes.size()); }

// To go on with a buffer of zeros would let anyone in.
void require(bool succeeded) {
  if (!succeeded) std::abort();
}

// OpenSSL would otherwise look the method up by its name for every digest, which costs more than a short one does.
const EVP_MD* fetch(const char* name) {
  const EVP_MD* const method = EVP_MD_fetch(nullptr, name, nullptr);
  require(method != nullptr);
  return method;
}

std::string digest(const EVP_MD* method, std::string_view bytes) {
  std::string result(static_cast<std::size_t>(EVP_MD_get_size(method)), '\0');
  require(EVP_Digest(in(bytes), bytes.size(), out(result), nullptr, method, nullptr) == 1);
  return result;
}

}  // namespace

std::string sha1(std::string_view bytes) {
  static const EVP_MD* const method = fetch("SHA1");
  return digest(method, bytes);
}

std::string sha256(std::string_view bytes) {
  static const EVP_MD* const method = fetch("SHA256");
  return digest(method, bytes);
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string result(SHA256_DIGEST_LENGTH, '\0');
  require(HMAC(EVP_sha256(), in(key), length(key), in(bytes), bytes.size(), out(result), nullptr) != nullptr);
  return result;
}

std::string pbkdf2_sha256(std::string_view password, std::string_view salt, unsigned rounds) {
  std::string result(SHA256_DIGEST_LENGTH, '\0');
  require(PKCS5_PBKDF2_HMAC(password.begin(), length(password), in(salt), length(salt), static_cast<int>(rounds),
                            EVP_sha256(), length(result), out(result)) == 1);
  return result;
}

std::string md5_hex(std::string_view bytes) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_Digest(bytes.begin(), bytes.size(), digest.data(), &size, EVP_md5(), nullptr);
  return to_hex(std::string(digest.begin(), digest.begin() + size));
}

std::string to_hex(std::string_view bytes) {
  std::string text;
  boost::algorithm::hex_lower(bytes, std::back_inserter(text));
  return text;
}

std::string random_bytes(std::size_t size) {
  std::string result(size, '\0');
  require(getentropy(result.data(), size) == 0);
  return result;
}

std::string exclusive_or(std::string_view left, std::string_view right) {
  if (left.size() != right.size()) return {};
  std::string result(left.size(), '\0');
  std::ranges::transform(left, right, result.begin(), std::bit_xor<char>());
  return result;
}

bool same_secret(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(in(left), in(right), left.size()) == 0;
}

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(out(text), in(bytes), length(bytes));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(out(bytes), in(text), length(text));
  const auto padding = std::ranges::count(text, '=');
  if (size < padding) return std::nullopt;
  bytes.resize(static_cast<std::size_t>(size - padding));
  return to_base64(bytes) == text ? std::optional(bytes) : std::nullopt;
}

}  // namespace cistern::protocol
