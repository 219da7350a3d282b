#include <doctest/doctest.h>

#include "protocol/crypto.hpp"
#include "protocol/mysql/client_login.hpp"
#include "protocol/mysql/commands.hpp"
#include "protocol/mysql/packets.hpp"
#include "protocol/mysql/server_login.hpp"
#include "protocol/postgres/messages.hpp"
#include "tests/model/world.hpp"

namespace cistern::model {
namespace {

using namespace std::chrono_literals;
using Start = Client::Start;

bool mentions(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

TEST_CASE("a wrong password is refused") {
  for (const Setup& setup : every_setup(1)) {
    INFO(describe(setup));
    World world(setup);
    Client client(world, Start::connected);
    client.driver->secret = "wrong";
    CHECK_FALSE(client.log_in());
    CHECK_FALSE(client.driver->login_error.empty());
    CHECK_FALSE(client.alive());
  }
}

TEST_CASE("a login survives the loss of either side at every step") {
  for (const Setup& setup : every_setup(1)) {
    for (int step = 0; step < 24; ++step) {
      INFO(describe(setup), ", step ", step);
      World world(setup);
      {
        Client client(world, Start::connected);
        std::string input;
        for (int done = 0; done < step / 2; ++done) {
          if (!client.step()) client.send(client.driver->log_in(input += client.take_output()));
        }
        step % 2 == 0 ? client.lose_server() : void();
        client.lose_client();
        client.settle();
        world.worker.now += 1s;
        client.tick();
        CHECK_FALSE(client.alive());
      }
      CHECK(Client(world).value(read_row(0)) == "0");
    }
  }
}

TEST_CASE("a login that takes too long, or that lacks required TLS, ends with the cause") {
  for (const Setup& setup : every_setup(1)) {
    INFO(describe(setup));
    World world(setup);
    Client silent(world, Start::connected);
    world.worker.now += 61s;
    silent.tick();
    CHECK(mentions(silent.take_output(), "took too long"));

    Client plain(world, Start::unstarted);
    plain.tls_demand = session::TlsDemand::always;
    plain.session->begin();
    plain.send({});
    CHECK_FALSE(plain.log_in());
    CHECK(mentions(plain.driver->login_error, "TLS is required"));
  }
}

TEST_CASE("with a users file, failures are throttled, and a removed user is disconnected") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    World world({engine, 1});
    for (int attempt = 0; attempt < 11; ++attempt) {
      Client guesser(world, Start::connected);
      guesser.driver->secret = "wrong";
      CHECK_FALSE(guesser.log_in());
    }
    Client owner(world, Start::connected);
    CHECK_FALSE(owner.log_in());
    world.worker.now += 1s;
    owner.tick();
    CHECK(owner.log_in());

    world.users = std::make_shared<const config::Users>();
    owner.tick();
    CHECK(mentions(owner.take_output(), "removed from the users file"));
  }
}

TEST_CASE("a login that the server will not have is refused although the users file allows it") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    World world({engine, 1});
    world.refusal = policy::Refusal::of_login("locked");
    Client client(world, Start::connected);
    CHECK_FALSE(client.log_in());
    CHECK(mentions(client.driver->login_error, "locked"));
  }
}

TEST_CASE("a client on another host gets in by its password, and not by the server's trust") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    World world({engine});
    Client honest(world, Start::connected);
    honest.is_local = false;
    CHECK(honest.log_in());

    Client trusted(world, Start::connected);
    trusted.is_local = false;
    trusted.driver->secret.clear();
    trusted.deliver();
    std::string input = trusted.take_output();
    trusted.send(trusted.driver->log_in(input));
    trusted.server().input.clear();
    trusted.server().output = engine == Engine::postgres ? protocol::postgres::encode('R', std::string(4, '\0'))
                                                         : protocol::mysql::frame(2, std::string(7, '\0'));
    trusted.deliver();
    CHECK(mentions(trusted.take_output(), "only to clients on Cistern's host"));
  }
}

TEST_CASE("PostgreSQL's startup packets") {
  namespace pg = protocol::postgres;
  using namespace std::string_literals;
  World world({Engine::postgres, 1});
  const auto reply_to = [&](const std::string& bytes, session::TlsDemand demand = session::TlsDemand::none) {
    Client client(world, Start::connected);
    client.tls_demand = demand;
    client.send(bytes);
    return client.take_output();
  };
  const std::string tls(pg::tls_request);
  CHECK(reply_to(tls) == "N");
  CHECK(reply_to(tls, session::TlsDemand::if_offered) == "S");
  CHECK(mentions(reply_to(tls + "early", session::TlsDemand::if_offered), "ahead of the TLS handshake"));
  CHECK(mentions(reply_to(tls + tls + tls), "asked for encryption again"));
  CHECK(mentions(reply_to("\0\0\0\1"s), "invalid length"));
  CHECK(mentions(reply_to("\0\0\0\x08\0\2\0\0"s), "only version 3"));
  CHECK(mentions(reply_to(pg::encode_startup({.user = "app", .parameters = {{"replication", "on"}}})),
                 "cannot be pooled"));
  CHECK(mentions(reply_to(pg::encode_startup({.user = "app"}) + pg::encode_query("")), "did not finish its login"));
}

// Returns whether it has succeeded.
bool change_user(Client& client, const std::string& user, const std::string& secret) {
  namespace my = protocol::mysql;
  client.driver->secret = secret;
  client.driver->is_logged_in = false;
  client.send(
      my::frame(0, my::encode_change_user({my::capability::secure_connection, 45, user, "shop", "unknown", ""})));
  return client.log_in();
}

TEST_CASE("COM_CHANGE_USER starts a session afresh") {
  for (const std::size_t pool_size : {0, 1}) {
    World world({Engine::mysql, pool_size});
    Client client(world);
    client.run("SET time_zone = 'Tokyo'");
    REQUIRE(change_user(client, "reader", password));
    CHECK(client.value("SELECT @@time_zone") == "UTC");
    CHECK(client.session->summary().user == "reader");
    CHECK_FALSE(change_user(client, "app", "wrong"));
    // The server keeps the old user, and Cistern ends the session.
    CHECK(client.alive() == (pool_size == 0));
  }
}

TEST_CASE("the time for a COM_CHANGE_USER counts from its own start") {
  namespace my = protocol::mysql;
  World world({Engine::mysql, 1});
  Client client(world);
  world.worker.now += 61s;
  client.tick();
  client.send(
      my::frame(0, my::encode_change_user({my::capability::secure_connection, 45, "reader", "shop", "unknown", ""})));
  client.tick();
  CHECK(client.alive());
}

TEST_CASE("a connection that was asked for before COM_CHANGE_USER never reaches the new user") {
  World world({Engine::mysql, 1});
  Client first(world);
  REQUIRE(change_user(first, "reader", password));
  Client holder(world);
  Client client(world);
  holder.run("BEGIN");
  client.ask("DO 1");
  world.backend.waiters.cancel(client.driver->cancel_key);
  client.settle();
  REQUIRE_FALSE(client.take_answer().value().error.empty());
  REQUIRE(change_user(client, "reader", password));
  CHECK(world.pool->usage().waiting == 0);
}

}  // namespace

}  // namespace cistern::model
