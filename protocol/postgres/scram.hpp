// Both sides of a SCRAM-SHA-256 login (RFC 5802 and 7677), in PostgreSQL's messages.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cistern::protocol::postgres {

// What a server keeps in place of a password.
struct ScramVerifier {
  static ScramVerifier from_password(std::string_view password, std::string salt, unsigned rounds = 4096);
  // As in pg_authid: SCRAM-SHA-256$ROUNDS:SALT$STORED_KEY:SERVER_KEY.
  static std::optional<ScramVerifier> parse(std::string_view text);
  // Accepts no password, and has the same salt each time, so that an unknown user looks like a known one.
  static ScramVerifier decoy(std::string_view user);

  std::string salt;
  unsigned rounds = 0;
  std::string stored_key;
  std::string server_key;
};

std::string make_nonce();

// The older md5 login. `hash` is the MD5 of the password and the user's name, in hex.
std::string md5_request(std::string_view salt);
std::string md5_proof(std::string_view hash, std::string_view salt);

class ScramServer {
 public:
  enum class Verdict : std::uint8_t { pending, accepted, refused };

  // `nonce` is fresh, printable and has no comma. With `certificate_hash`, channel binding is offered too.
  ScramServer(ScramVerifier verifier, std::string nonce, std::string certificate_hash = {});

  // The message that answers the startup packet.
  [[nodiscard]] std::string request() const;
  // Takes the body of a password message, and appends the answer to `out`. The caller sends the error of a refusal,
  // or AuthenticationOk.
  Verdict receive(std::string_view body, std::string& out);

  // Once accepted: with this and the verifier, one can log in to a server that has the same verifier.
  [[nodiscard]] const std::string& client_key() const { return client_key_; }

 private:
  Verdict challenge(std::string_view body, std::string& out);
  Verdict check(std::string_view message, std::string& out);

  ScramVerifier verifier_;
  std::string nonce_;
  std::string certificate_hash_;
  std::string binding_;     // What the client must repeat of its header and the channel.
  std::string transcript_;  // Empty until the challenge.
  std::string client_key_;
};

class ScramClient {
 public:
  // A password, or else the key that a client's own login gave with the verifier that it was checked against.
  struct Keys {
    std::string password;
    std::string client_key;
    ScramVerifier verifier;
  };

  ScramClient(Keys keys, std::string nonce, std::string certificate_hash);

  // Each takes the data of an authentication message. The first two give the body of the answer.
  std::string start(std::string_view mechanisms);
  // Nothing if the challenge is malformed, or the keys are not for its salt.
  std::optional<std::string> answer(std::string_view challenge);
  [[nodiscard]] bool trusts(std::string_view signature) const { return !signature_.empty() && signature == signature_; }

 private:
  Keys keys_;
  std::string nonce_;
  std::string certificate_hash_;
  std::string header_;
  std::string signature_;
};

}  // namespace cistern::protocol::postgres
