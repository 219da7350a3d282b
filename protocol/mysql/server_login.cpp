#include "protocol/mysql/server_login.hpp"

#include <tuple>
#include <utility>

#include "protocol/crypto.hpp"
#include "protocol/mysql/client_login.hpp"
#include "protocol/mysql/packets.hpp"

namespace cistern::protocol::mysql {
namespace {

constexpr std::size_t nonce_head = 8;
constexpr std::string_view fast_login_succeeded = "\1\3";

}  // namespace

std::string make_nonce() { return to_base64(random_bytes(nonce_size)).substr(0, nonce_size); }

std::string encode(const ServerGreeting& greeting) {
  std::string payload = "\x0a";
  put_c_string(payload, greeting.version);
  put_little_endian(payload, greeting.connection_id, 4);
  put_c_string(payload, greeting.nonce.substr(0, nonce_head));
  put_little_endian(payload, greeting.capabilities, 2);
  put_little_endian(payload, greeting.collation, 1);
  put_little_endian(payload, greeting.status, 2);
  put_little_endian(payload, greeting.capabilities >> 16U, 2);
  put_little_endian(payload, greeting.nonce.size() + 1, 1);
  payload.append(6, '\0');
  put_little_endian(payload, greeting.capabilities >> 32U, 4);
  put_c_string(payload, greeting.nonce.substr(nonce_head));
  put_c_string(payload, native_plugin);
  return payload;
}

std::optional<Credentials> decode_credentials(std::string_view payload, std::uint64_t offered) {
  Reader reader(payload);
  Credentials credentials{.capabilities = reader.little_endian(4)};
  reader.bytes(4);
  credentials.collation = reader.byte();
  reader.bytes(19);
  credentials.capabilities = (credentials.capabilities | (reader.little_endian(4) << 32U)) & offered;
  const auto has = [&](std::uint64_t flag) { return (credentials.capabilities & flag) != 0; };
  credentials.user = reader.c_string();
  credentials.proof = has(capability::long_auth_data) ? read_string(reader) : reader.bytes(reader.byte());
  if (!reader.ok() || !has(capability::protocol_41)) return std::nullopt;
  if (has(capability::connect_with_database)) credentials.database = reader.c_string();
  credentials.plugin = has(capability::plugin_auth) ? reader.c_string() : native_plugin;
  return credentials;
}

PasswordHashes PasswordHashes::from_password(std::string_view password) {
  return {sha1(sha1(password)), sha256(sha256(password))};
}

ServerLogin::ServerLogin(PasswordHashes hashes, std::string nonce, bool is_private)
    : hashes_(std::move(hashes)), nonce_(std::move(nonce)), is_private_(is_private) {}

ServerLogin::Step ServerLogin::start(const Credentials& credentials) {
  if (hashes_.salted || (credentials.plugin == sha2_plugin && !hashes_.sha2.empty())) plugin_ = sha2_plugin;
  if (hashes_.is_kept_elsewhere) std::tie(plugin_, awaits_) = std::pair(clear_plugin, Awaits::password);
  // A client whose plugin is not the greeting's may hold its proof back.
  if (credentials.plugin == plugin_ && (plugin_ == native_plugin || !credentials.proof.empty())) {
    return receive(credentials.proof);
  }
  std::string request(1, static_cast<char>(eof_marker));
  put_c_string(request, plugin_);
  put_c_string(request, nonce_);
  return {Verdict::pending, request};
}

ServerLogin::Step ServerLogin::receive(std::string_view proof) {
  return awaits_ == Awaits::proof ? check_proof(proof) : check_password(proof);
}

ServerLogin::Step ServerLogin::check_proof(std::string_view proof) {
  const bool native = plugin_ == native_plugin;
  std::string first = exclusive_or(proof, native ? sha1(nonce_ + hashes_.native) : sha256(hashes_.sha2 + nonce_));
  const bool right = native ? same_secret(sha1(first), hashes_.native) : same_secret(sha256(first), hashes_.sha2);
  if (!first.empty() && !right && hashes_.salted) {
    awaits_ = Awaits::password;
    return {Verdict::pending, std::string(full_login_needed)};
  }
  if (first.empty() || !right) return {Verdict::refused};
  first_hash_ = std::move(first);
  return {Verdict::accepted, std::string(native ? "" : fast_login_succeeded)};
}

ServerLogin::Step ServerLogin::check_password(std::string_view payload) {
  const bool is_encrypted = !is_private_ && plugin_ == sha2_plugin;
  if (plugin_ == sha2_plugin && payload == key_request) return {Verdict::pending, '\1' + own_public_key()};
  const std::string given = is_encrypted ? decrypt_password(payload, nonce_).value_or("") : std::string(payload);
  std::string password = given.substr(0, given.find('\0'));
  if (password.empty() || (hashes_.salted && !hashes_.salted->accepts(password))) return {Verdict::refused};
  password_ = std::move(password);
  return {Verdict::accepted};
}

}  // namespace cistern::protocol::mysql
