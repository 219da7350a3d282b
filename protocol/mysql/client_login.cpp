#include "protocol/mysql/client_login.hpp"

#include <openssl/pem.h>
#include <openssl/rsa.h>

#include <memory>
#include <vector>

#include "protocol/crypto.hpp"
#include "protocol/mysql/commands.hpp"
#include "protocol/mysql/packets.hpp"
#include "protocol/mysql/server_login.hpp"

namespace cistern::protocol::mysql {
namespace {

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;

EVP_PKEY* own_key() {
  static const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", std::size_t{2048}), EVP_PKEY_free);
  return key.get();
}

std::string masked(std::string_view text, std::string_view nonce) {
  std::string mask;
  while (mask.size() < text.size() && !nonce.empty()) mask.append(nonce);
  return exclusive_or(text, mask.substr(0, text.size()));
}

std::optional<std::string> transform(EVP_PKEY* key, decltype(&EVP_PKEY_encrypt_init) start,
                                     decltype(&EVP_PKEY_encrypt) run, std::string_view bytes) {
  if (key == nullptr) return std::nullopt;
  const std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)> context(EVP_PKEY_CTX_new(key, nullptr),
                                                                            EVP_PKEY_CTX_free);
  const std::vector<unsigned char> input(bytes.begin(), bytes.end());
  std::vector<unsigned char> output(EVP_PKEY_get_size(key));
  std::size_t size = output.size();
  if (!context || start(context.get()) != 1 ||
      EVP_PKEY_CTX_set_rsa_padding(context.get(), RSA_PKCS1_OAEP_PADDING) != 1 ||
      run(context.get(), output.data(), &size, input.data(), input.size()) != 1) {
    return std::nullopt;
  }
  return std::string(output.data(), output.data() + size);
}

}  // namespace

std::string_view key_request_of(std::string_view plugin) { return plugin == sha256_plugin ? "\1" : key_request; }

std::string native_proof(std::string_view first_hash, std::string_view nonce) {
  return exclusive_or(first_hash, sha1(std::string(nonce) + sha1(first_hash)));
}

std::string sha2_proof(std::string_view password, std::string_view nonce) {
  return exclusive_or(sha256(password), sha256(sha256(sha256(password)).append(nonce)));
}

std::string encode_login(const LoginRequest& request) {
  constexpr std::uint32_t largest_packet = 1U << 30U;
  std::string payload;
  put_little_endian(payload, request.capabilities, 4);
  put_little_endian(payload, largest_packet, 4);
  put_little_endian(payload, request.collation, 1);
  payload.append(19, '\0');
  put_little_endian(payload, request.capabilities >> 32U, 4);
  put_c_string(payload, request.user);
  put_length(payload, request.proof.size());
  payload.append(request.proof);
  if ((request.capabilities & capability::connect_with_database) != 0) put_c_string(payload, request.database);
  put_c_string(payload, request.plugin);
  return payload;
}

std::string encode_change_user(const LoginRequest& request) {
  std::string payload(1, static_cast<char>(Command::change_user));
  put_c_string(payload, request.user);
  put_length(payload, request.proof.size());
  payload.append(request.proof);
  put_c_string(payload, request.database);
  put_little_endian(payload, request.collation, 2);
  put_c_string(payload, request.plugin);
  return payload;
}

std::optional<PluginSwitch> decode_plugin_switch(std::string_view payload) {
  Reader reader(payload);
  if (reader.byte() != eof_marker) return std::nullopt;
  return PluginSwitch{std::string(reader.c_string()), std::string(reader.rest().substr(0, nonce_size))};
}

std::optional<std::string> encrypt_password(std::string_view password, std::string_view nonce,
                                            std::string_view key_pem) {
  const Bio text(BIO_new_mem_buf(key_pem.begin(), static_cast<int>(key_pem.size())), BIO_free);
  const Key key(text ? PEM_read_bio_PUBKEY(
                           text.get(), nullptr, [](char*, int, int, void*) { return 0; }, nullptr)
                     : nullptr,
                EVP_PKEY_free);
  return transform(key.get(), EVP_PKEY_encrypt_init, EVP_PKEY_encrypt, masked(password, nonce));
}

std::optional<std::string> decrypt_password(std::string_view bytes, std::string_view nonce) {
  const std::optional<std::string> plain = transform(own_key(), EVP_PKEY_decrypt_init, EVP_PKEY_decrypt, bytes);
  return plain ? std::optional(masked(*plain, nonce)) : std::nullopt;
}

std::string own_public_key() {
  const Bio text(BIO_new(BIO_s_mem()), BIO_free);
  PEM_write_bio_PUBKEY(text.get(), own_key());
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(text.get(), &bytes);
  return {bytes, bytes + size};
}

}  // namespace cistern::protocol::mysql
