#include "protocol/postgres/scram.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "protocol/crypto.hpp"
#include "protocol/postgres/messages.hpp"
#include "protocol/postgres/saslprep.hpp"

namespace cistern::protocol::postgres {
namespace {

constexpr std::string_view plain_mechanism = "SCRAM-SHA-256";
constexpr std::string_view bound_mechanism = "SCRAM-SHA-256-PLUS";
constexpr std::size_t key_size = 32;
constexpr std::size_t salt_size = 16;

std::string authentication(Authentication step, std::string_view data) {
  std::string body;
  put_big_endian(body, static_cast<std::uint32_t>(step), 4);
  return encode('R', body.append(data));
}

// Takes the text before `separator` off the front, and the separator with it.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

}  // namespace

std::string make_nonce() { return to_base64(random_bytes(18)); }

std::string md5_request(std::string_view salt) { return authentication(Authentication::md5, salt); }

std::string md5_proof(std::string_view hash, std::string_view salt) {
  return "md5" + md5_hex(std::string(hash).append(salt));
}

ScramVerifier ScramVerifier::from_password(std::string_view password, std::string salt, unsigned rounds) {
  const std::string salted = pbkdf2_sha256(saslprep(password), salt, rounds);
  return {std::move(salt), rounds, sha256(hmac_sha256(salted, "Client Key")), hmac_sha256(salted, "Server Key")};
}

std::optional<ScramVerifier> ScramVerifier::parse(std::string_view text) {
  if (take_until(text, '$') != plain_mechanism) return std::nullopt;
  ScramVerifier verifier;
  const std::string_view rounds = take_until(text, ':');
  if (std::from_chars(rounds.begin(), rounds.end(), verifier.rounds).ptr != rounds.end()) return std::nullopt;
  verifier.salt = from_base64(take_until(text, '$')).value_or("");
  verifier.stored_key = from_base64(take_until(text, ':')).value_or("");
  verifier.server_key = from_base64(text).value_or("");
  const bool whole = verifier.rounds > 0 && !verifier.salt.empty() && verifier.stored_key.size() == key_size &&
                     verifier.server_key.size() == key_size;
  return whole ? std::optional(verifier) : std::nullopt;
}

ScramVerifier ScramVerifier::decoy(std::string_view user) {
  static const std::string secret = random_bytes(key_size);
  return {hmac_sha256(secret, user).substr(0, salt_size), 4096, random_bytes(key_size), random_bytes(key_size)};
}

ScramServer::ScramServer(ScramVerifier verifier, std::string nonce, std::string certificate_hash)
    : verifier_(std::move(verifier)), nonce_(std::move(nonce)), certificate_hash_(std::move(certificate_hash)) {}

std::string ScramServer::request() const {
  std::string names;
  if (!certificate_hash_.empty()) put_c_string(names, bound_mechanism);
  put_c_string(names, plain_mechanism);
  return authentication(Authentication::sasl, names + '\0');
}

ScramServer::Verdict ScramServer::receive(std::string_view body, std::string& out) {
  return transcript_.empty() ? challenge(body, out) : check(body, out);
}

ScramServer::Verdict ScramServer::challenge(std::string_view body, std::string& out) {
  Reader reader(body);
  const std::string_view mechanism = reader.c_string();
  std::string_view message = reader.bytes(reader.big_endian(4));
  const std::string_view flag = take_until(message, ',');
  const bool offered = !certificate_hash_.empty();
  const bool bound = offered && mechanism == bound_mechanism && flag == "p=tls-server-end-point";
  // "y" says that the client saw no offer of binding: if one was made, someone removed it.
  const bool plain = mechanism == plain_mechanism && (flag == "n" || (flag == "y" && !offered));
  if (!reader.at_end() || !(bound || plain) || !take_until(message, ',').empty()) return Verdict::refused;

  const std::string_view bare = message;
  const std::string_view user = take_until(message, ',');
  const std::string_view client_nonce = take_until(message, ',');
  if (!user.starts_with("n=") || !client_nonce.starts_with("r=")) return Verdict::refused;
  nonce_.insert(0, client_nonce);
  binding_ = "c=" + to_base64(std::string(flag) + ",," + (bound ? certificate_hash_ : ""));
  const std::string answer = nonce_ + ",s=" + to_base64(verifier_.salt) + ",i=" + std::to_string(verifier_.rounds);
  transcript_ = std::string(bare) + "," + answer + ",";
  out += authentication(Authentication::challenge, answer);
  return Verdict::pending;
}

ScramServer::Verdict ScramServer::check(std::string_view message, std::string& out) {
  const std::size_t proof_at = message.rfind(",p=");
  if (proof_at == std::string_view::npos) return Verdict::refused;
  const std::string proof = from_base64(message.substr(proof_at + 3)).value_or("");
  const std::string transcript = transcript_ + std::string(message.substr(0, proof_at));
  if (take_until(message, ',') != binding_ || take_until(message, ',') != nonce_) return Verdict::refused;
  std::string key = exclusive_or(proof, hmac_sha256(verifier_.stored_key, transcript));
  if (key.empty() || !same_secret(sha256(key), verifier_.stored_key)) return Verdict::refused;
  client_key_ = std::move(key);
  out += authentication(Authentication::signature, "v=" + to_base64(hmac_sha256(verifier_.server_key, transcript)));
  return Verdict::accepted;
}

ScramClient::ScramClient(Keys keys, std::string nonce, std::string certificate_hash)
    : keys_(std::move(keys)), nonce_(std::move(nonce)), certificate_hash_(std::move(certificate_hash)) {}

std::string ScramClient::start(std::string_view mechanisms) {
  const bool bound = !certificate_hash_.empty() && mechanisms.find(bound_mechanism) != std::string_view::npos;
  header_ = certificate_hash_.empty() ? "n,," : "y,,";
  if (bound) header_ = "p=tls-server-end-point,,";
  if (!bound) certificate_hash_.clear();
  const std::string message = header_ + "n=,r=" + nonce_;
  std::string body;
  put_c_string(body, bound ? bound_mechanism : plain_mechanism);
  put_big_endian(body, message.size(), 4);
  return body + message;
}

std::optional<std::string> ScramClient::answer(std::string_view challenge) {
  constexpr unsigned most_rounds = 1'000'000;
  std::string transcript = "n=,r=" + nonce_ + ',' + std::string(challenge) + ',';
  const std::string_view nonce = take_until(challenge, ',');
  take_until(challenge, '=');
  const std::string salt = from_base64(take_until(challenge, ',')).value_or("");
  take_until(challenge, '=');
  unsigned rounds = 0;
  std::from_chars(challenge.begin(), challenge.end(), rounds);
  if (!nonce.starts_with("r=" + nonce_) || salt.empty() || rounds == 0 || rounds > most_rounds) return std::nullopt;
  if (!keys_.password.empty()) {
    const std::string salted = pbkdf2_sha256(saslprep(keys_.password), salt, rounds);
    keys_.client_key = hmac_sha256(salted, "Client Key");
    keys_.verifier.server_key = hmac_sha256(salted, "Server Key");
  } else if (keys_.verifier.salt != salt || keys_.verifier.rounds != rounds) {
    return std::nullopt;
  }
  const std::string message = "c=" + to_base64(header_ + certificate_hash_) + ',' + std::string(nonce);
  transcript += message;
  signature_ = "v=" + to_base64(hmac_sha256(keys_.verifier.server_key, transcript));
  return message + ",p=" + to_base64(exclusive_or(keys_.client_key, hmac_sha256(sha256(keys_.client_key), transcript)));
}

}  // namespace cistern::protocol::postgres
