// What Cistern answers without the server, and what it sends later.
#include <doctest/doctest.h>

#include "tests/model/world.hpp"

namespace cistern::model {
namespace {

using namespace std::chrono_literals;

std::string move_to_tokyo(const World& world) {
  return world.backend.engine == Engine::postgres ? "SET TimeZone = 'Tokyo'" : "SET time_zone = 'Tokyo'";
}

// Connect, set up, read in a transaction, and leave.
void serve_request(World& world) {
  Client client(world);
  client.run(move_to_tokyo(world));
  client.run("BEGIN");
  CHECK(client.value(read_row(0)) == "0 Tokyo");
  client.run("COMMIT");
  client.end_input();
  client.settle();
}

void for_each_warm_world(const std::function<void(World&)>& test) {
  for (const Setup& setup : every_setup(1)) {
    INFO(describe(setup));
    World world(setup);
    for (int round = 0; round < 3; ++round) serve_request(world);
    world.database.log.clear();
    test(world);
  }
}

TEST_CASE("a request whose reads hit sends the database nothing") {
  for_each_warm_world([](World& world) {
    serve_request(world);
    CHECK(world.database.log.empty());
  });
}

TEST_CASE("a miss goes in one write with the statements that were deferred") {
  for_each_warm_world([](World& world) {
    Client client(world);
    client.run(move_to_tokyo(world));
    client.run("BEGIN");
    client.ask(read_row(1));
    while (client.wake() || client.run_server()) {
    }
    CHECK(world.reads_run() == 1);
    client.settle();
    CHECK(client.take_answer().value_or(Answer()).values == std::vector<std::string>{"0 Tokyo"});
    CHECK(client.server().sql.transaction == SqlSession::Transaction::open);
  });
}

TEST_CASE("a write behind a deferred BEGIN is rolled back") {
  for_each_warm_world([](World& world) {
    Client client(world);
    for (const std::string& statement : {move_to_tokyo(world), std::string("BEGIN"), write_row(0)})
      client.run(statement);
    client.run("ROLLBACK");
    CHECK(world.database.rows[0] == 0);
  });
}

TEST_CASE("when a deferred statement fails, nothing that leaves a trace has been sent, and the session ends") {
  for_each_warm_world([](World& world) {
    Client client(world);
    client.run(move_to_tokyo(world));
    client.run("BEGIN");
    client.fail_next_statement();
    CHECK(client.run(write_row(0)).error.find("Cistern had answered") != std::string::npos);
    CHECK_FALSE(client.alive());
    CHECK(world.database.runs("UPDATE") == 0);
  });
}

TEST_CASE("a transaction is begun on the server after a second") {
  for_each_warm_world([](World& world) {
    Client client(world);
    client.run(move_to_tokyo(world));
    client.run("BEGIN");
    for (const auto& [wait, begins] : {std::pair(900ms, 0U), std::pair(100ms, 1U)}) {
      world.worker.now += wait;
      client.tick();
      client.settle();
      CHECK(world.database.runs("BEGIN") == begins);
    }
  });
}

TEST_CASE("nothing that was learnt outlives a change of definitions, or the catalog's proof") {
  for_each_warm_world([](World& world) {
    Client client(world);
    SUBCASE("a change") { world.versions.touch(std::array{invalidation::all_definitions}); }
    SUBCASE("no proof") { world.freshness().catalog_until = cache::Instant(); }
    client.run(move_to_tokyo(world));
    CHECK(world.database.runs("'Tokyo'") == 1);
  });
}

TEST_CASE("settings that lead back to an earlier state are never sent") {
  World world({Engine::mysql});
  Client client(world);
  for (int round = 0; round < 200; ++round) {
    if (round == 3) world.database.log.clear();
    client.run("SET autocommit = 0");
    client.run(read_row(0));
    client.run("COMMIT");
    client.run("SET autocommit = 1");
  }
  CHECK(world.database.log.empty());
}

TEST_CASE("a refused checkout fails a deferred PostgreSQL transaction") {
  World world({Engine::postgres, 1});
  Client client(world);
  for (const char* statement : {"BEGIN", "COMMIT", "BEGIN"}) client.run(statement);
  world.refusal = policy::Refusal::unreachable("a test says so");
  CHECK_FALSE(client.run(write_row(0)).error.empty());
  world.refusal.reset();
  CHECK_FALSE(client.run(write_row(1)).error.empty());
  client.run("COMMIT");
  CHECK(world.database.commits == 0);
  CHECK(client.value(read_row(1)) == "0");
}

TEST_CASE("under REPEATABLE READ a hit waits for the snapshot, and is given up if a commit came first") {
  World world({.engine = Engine::mysql, .repeatable_read = true});
  Client reader(world);
  Client writer(world);
  reader.run(read_row(0));
  reader.run("SET autocommit = 0");
  reader.ask(read_row(0));
  CHECK_FALSE(reader.take_answer());
  SUBCASE("alone") {
    reader.settle();
    CHECK(world.reads_run() == 1);
  }
  SUBCASE("beside a commit") {
    writer.run(write_row(0));
    reader.settle();
    CHECK(reader.take_answer().value_or(Answer()).values == std::vector<std::string>{"1"});
  }
}

TEST_CASE("a transaction hits on rows that it has not written") {
  for (const Setup& setup : every_setup(1)) {
    World world(setup);
    Client client(world);
    for (const std::string& statement : {read_row(0), read_row(1), std::string("BEGIN"), write_row(1)})
      client.run(statement);
    CHECK(client.value(read_row(0)) == "0");
    CHECK(world.reads_run() == 2);
    CHECK(client.value(read_row(1)) == std::to_string(uncommitted));
  }
}

}  // namespace
}  // namespace cistern::model
