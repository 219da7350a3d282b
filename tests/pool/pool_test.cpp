#include <doctest/doctest.h>

#include "tests/model/world.hpp"

namespace cistern::model {
namespace {

using namespace std::chrono_literals;

std::string set_zone(Engine engine) {
  return engine == Engine::postgres ? "SET TimeZone = 'Tokyo'" : "SET time_zone = 'Tokyo'";
}

// A connection is kept for a second after a write or a SET, unless somebody wants it.
void let_go(World& world, Client& client) {
  world.worker.now += 1s;
  client.tick();
  client.settle();
}

TEST_CASE("what pins a connection, and what ends the pin") {
  struct Case {
    Engine engine;
    std::string statement;
    std::string reason;
    std::string release;
  };
  const std::vector<Case> cases{
      {Engine::postgres, "LISTEN news", "listen", "DISCARD ALL"},
      {Engine::postgres, "CREATE TEMP TABLE draft (id int)", "temporary_table", "DISCARD ALL"},
      {Engine::postgres, "SELECT pg_advisory_lock(1)", "named_lock", "DISCARD ALL"},
      {Engine::postgres, "DECLARE c CURSOR WITH HOLD FOR SELECT 1", "held_cursor", "DISCARD ALL"},
      {Engine::postgres, "PREPARE s AS SELECT 1", "prepared_statement", "DISCARD ALL"},
      {Engine::mysql, "LOCK TABLES item READ", "table_lock", "UNLOCK TABLES"},
      {Engine::mysql, "FLUSH TABLES WITH READ LOCK", "table_lock", "UNLOCK TABLES"},
      {Engine::mysql, "SET @`a b` = 1", "user_variable"},
      {Engine::mysql, "PREPARE s FROM 'SELECT 1'", "prepared_statement", "DEALLOCATE PREPARE s"},
      {Engine::mysql, "SELECT CONNECTION_ID()", "connection_id"},
      {Engine::mysql, "CALL unheard_of()", "unknown_code"},
  };
  for (const Case& each : cases) {
    INFO(each.statement);
    World world({each.engine, 1});
    Client client(world);
    client.run(each.statement);
    let_go(world, client);
    CHECK(client.session->summary().pinned == each.reason);
    CHECK(client.has_server());
    if (each.release.empty()) continue;
    client.run(each.release);
    let_go(world, client);
    CHECK_FALSE(client.has_server());
  }
}

TEST_CASE("a connection that a client leaves pinned, or in a transaction, goes to nobody else") {
  for (const std::string statement : {"BEGIN", "LISTEN news"}) {
    World world({Engine::postgres, 1});
    Client leaving(world);
    Client next(world);
    leaving.run(statement);
    const std::uint32_t connection = leaving.server().sql.id;
    leaving.end_input();
    leaving.settle();
    next.run(write_row(0));
    CHECK(next.server().sql.id != connection);
  }
}

TEST_CASE("clients get the only connection in the order of their arrival") {
  World world({Engine::mysql, 1});
  Client holder(world);
  Client second(world);
  Client third(world);
  holder.run("BEGIN");
  for (Client* client : {&second, &third}) {
    client->run("BEGIN");
    client->ask(write_row(0));
  }
  CHECK(world.pool->usage().waiting == 2);
  holder.run("COMMIT");
  third.settle();
  CHECK(second.has_server());
  CHECK_FALSE(third.has_server());
  CHECK(world.pool->usage().open == 1);
}

TEST_CASE("while there is room, a connection keeps its settings and another is opened") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    World world({engine, 2});
    Client traveller(world);
    Client other(world);
    traveller.run(set_zone(engine));
    let_go(world, traveller);
    CHECK(other.value(read_row(0)) == "0");
    CHECK(traveller.value(read_row(0)) == "0 Tokyo");
    CHECK(world.pool->usage().open == 2);
    CHECK(world.pool->usage().idle == 2);
  }
}

TEST_CASE("a client outlives its idle connection, and the next one gets its settings") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    World world({engine, 1});
    Client client(world);
    client.run(set_zone(engine));
    let_go(world, client);
    client.run(write_row(0));
    client.lose_server();
    CHECK(client.value(read_row(0)) == "1 Tokyo");
  }
}

TEST_CASE("a refused checkout fails one statement, and not the session") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    World world({engine, 1});
    Client client(world);
    world.refusal = policy::Refusal::unreachable("a test says so");
    CHECK(client.run(write_row(0)).error.find("a test says so") != std::string::npos);
    world.refusal.reset();
    CHECK(client.value(read_row(0)) == "0");
  }
}

TEST_CASE("a connection's prepared statements are bounded, and the one unused for longest goes") {
  pool::PooledConnection connection;
  for (std::uint32_t key = 1; key <= pool::PooledConnection::max_statements; ++key) {
    CHECK_FALSE(connection.evict_for(key));
    connection.statements[key] = {key, ++connection.clock};
  }
  REQUIRE(connection.find(1, 1) != nullptr);
  CHECK(connection.evict_for(1000) == 2);
}

TEST_CASE("Cistern's own queries are answered in order, and one that is no longer needed is not sent") {
  stats::AddedStatements sent;
  pool::InternalQueries queries(sent);
  std::string finished;
  for (const std::string text : {"a", "b", "c"}) {
    queries.push({.text = text,
                  .done = [&, text](pool::InternalResult& result) { finished += result.succeeded ? text : "-"; },
                  .only_if = [text] { return text != "b"; }});
  }
  CHECK(queries.next_to_send()->text == "a");
  CHECK(queries.next_to_send()->text == "c");
  CHECK(queries.next_to_send() == nullptr);
  queries.finish(true);
  queries.finish(false);
  CHECK(finished == "a-");
  CHECK_FALSE(queries.has_unanswered());
}

}  // namespace

}  // namespace cistern::model
