#include <doctest/doctest.h>

#include <utility>

#include "rules/mistake.hpp"
#include "tls/channel.hpp"

namespace cistern::tls {
namespace {

using Mode = config::Tls::Mode;

struct Pair {
  explicit Pair(Mode mode) : client(*Context::for_client({mode}), "localhost") {}

  // A byte at a time, until both are silent. Returns whether both go on.
  bool exchange() {
    bool is_sound = true;
    while (is_sound && (!client.output().empty() || !server.output().empty())) {
      for (const char byte : std::exchange(client.output(), {}))
        is_sound = is_sound && server.receive({&byte, 1}, at_server);
      for (const char byte : std::exchange(server.output(), {}))
        is_sound = is_sound && client.receive({&byte, 1}, at_client);
    }
    return is_sound;
  }

  Channel client;
  Channel server{*Context::self_signed()};
  std::string at_client;
  std::string at_server;
};

TEST_CASE("what is sent before the handshake has ended arrives after it, and never in clear") {
  Pair pair(Mode::require);
  pair.client.send("password");
  CHECK(pair.client.output().find("password") == std::string::npos);
  REQUIRE(pair.exchange());
  CHECK(pair.at_server == "password");
  pair.server.send(std::string(40'000, 'x'));
  REQUIRE(pair.exchange());
  CHECK(pair.at_client == std::string(40'000, 'x'));
  CHECK(pair.client.certificate_hash().size() == 32);
  CHECK(pair.client.certificate_hash() == pair.server.certificate_hash());
}

TEST_CASE("a client that verifies refuses a self-signed certificate, and sends nothing") {
  Pair pair(Mode::verify_ca);
  pair.client.send("password");
  CHECK_FALSE(pair.exchange());
  CHECK(pair.client.error().find("certificate") != std::string::npos);
  CHECK(pair.at_server.empty());
}

TEST_CASE("a changed record ends the session") {
  Pair pair(Mode::require);
  pair.client.send("a");
  REQUIRE(pair.exchange());
  pair.client.send("b");
  pair.client.output().back() ^= 1;
  CHECK_FALSE(pair.exchange());
  CHECK(pair.at_server == "a");
}

TEST_CASE("a missing file is named") {
  CHECK_THROWS_WITH_AS(Context::for_server("absent.pem", "absent.pem"), doctest::Contains("absent.pem"),
                       rules::Mistake);
}

}  // namespace

}  // namespace cistern::tls
