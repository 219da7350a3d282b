#include "protocol/mysql/server_login.hpp"

#include <doctest/doctest.h>

#include "protocol/bytes.hpp"
#include "protocol/crypto.hpp"
#include "protocol/postgres/scram.hpp"

namespace cistern::protocol {
namespace {

using postgres::ScramServer;
using postgres::ScramVerifier;

std::string first_message(std::string_view text) {
  std::string body;
  put_c_string(body, "SCRAM-SHA-256");
  put_big_endian(body, text.size(), 4);
  return body.append(text);
}

// The exchange is the example of RFC 7677.
ScramServer::Verdict log_in(std::string_view password, std::string& out) {
  const std::string nonce = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
  ScramServer server(ScramVerifier::from_password(password, from_base64("W22ZaJ0SNY7soEsUEjb6gQ==").value()), nonce);
  REQUIRE(server.receive(first_message("n,,n=user,r=rOprNGfwEbeRWgbNEkqO"), out) == ScramServer::Verdict::pending);
  return server.receive("c=biws,r=rOprNGfwEbeRWgbNEkqO" + nonce + ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=",
                        out);
}

TEST_CASE("SCRAM accepts the right password alone, and signs its answer") {
  std::string out;
  CHECK(log_in("pencil", out) == ScramServer::Verdict::accepted);
  CHECK(out.ends_with("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="));
  CHECK(log_in("pen", out) == ScramServer::Verdict::refused);
}

TEST_CASE("SCRAM refuses a client from which the offer of channel binding was hidden") {
  std::string out;
  ScramServer server(ScramVerifier::decoy("user"), "nonce", "certificate");
  CHECK(server.receive(first_message("y,,n=,r=abc"), out) == ScramServer::Verdict::refused);
}

TEST_CASE("a verifier is read as PostgreSQL stores it") {
  const ScramVerifier made = ScramVerifier::from_password("pencil", "salt");
  const std::string text =
      "SCRAM-SHA-256$4096:c2FsdA==$" + to_base64(made.stored_key) + ":" + to_base64(made.server_key);
  CHECK(ScramVerifier::parse(text).value().stored_key == made.stored_key);
  CHECK_FALSE(ScramVerifier::parse(text.substr(0, text.size() - 4)));
}

TEST_CASE("a MySQL client that would send its password in clear is switched to a hash") {
  using mysql::ServerLogin;
  const std::string nonce = mysql::make_nonce();
  const auto proof = [&](std::string_view password) {
    return exclusive_or(sha1(password), sha1(nonce + sha1(sha1(password))));
  };
  ServerLogin login(mysql::PasswordHashes::from_password("pencil"), nonce);
  CHECK(login.start({.plugin = "mysql_clear_password"}).payload.find(mysql::native_plugin) == 1);
  CHECK(login.receive("").verdict == ServerLogin::Verdict::refused);
  CHECK(login.receive(proof("pen")).verdict == ServerLogin::Verdict::refused);
  CHECK(login.receive(proof("pencil")).verdict == ServerLogin::Verdict::accepted);
}

}  // namespace
}  // namespace cistern::protocol
