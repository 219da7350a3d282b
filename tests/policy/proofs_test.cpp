#include <doctest/doctest.h>

#include "tests/model/world.hpp"

namespace cistern::model {
namespace {

using namespace std::chrono_literals;
using catalog::FeedState;
using catalog::Freshness;
using catalog::OtherInstances;
using config::Consistency;
using config::FeedMode;
using policy::StopCause;

TEST_CASE("which proof is missing") {
  constexpr cache::Instant now(1h);
  struct Case {
    std::function<void(Freshness&)> change;
    policy::Promise promise;
    StopCause cause;
  };
  const auto nothing = [](Freshness&) {};
  const auto stranger = [](Freshness& facts) { facts.others = OtherInstances::outside_fleet; };
  const auto stranger_and_feed = [&](Freshness& facts) {
    stranger(facts);
    facts.feed_has_all_tables = true;
    facts.followed(now);
  };
  const std::vector<Case> cases{
      {nothing, {}, StopCause::none},
      {[&](Freshness& facts) { facts.catalog_until = now - 1ms; }, {}, StopCause::catalog_unconfirmed},
      {[&](Freshness& facts) { facts.server_until = now - 1ms; }, {}, StopCause::server_unconfirmed},
      {nothing, {.fleet_epoch = 2}, StopCause::server_unchecked},
      {nothing, {FeedMode::automatic}, StopCause::feed_starting},
      {[](Freshness& facts) { facts.set_feed(FeedState::absent); }, {FeedMode::automatic}, StopCause::none},
      {[&](Freshness& facts) { facts.followed(now - 1s); }, {FeedMode::automatic}, StopCause::none},
      {[&](Freshness& facts) { facts.followed(now - 1001ms); }, {FeedMode::automatic}, StopCause::feed_behind},
      {stranger, {}, StopCause::other_instance},
      {stranger, {.consistency = Consistency::ttl}, StopCause::none},
      {stranger_and_feed, {FeedMode::automatic}, StopCause::none},
      {stranger_and_feed, {FeedMode::automatic, Consistency::strict}, StopCause::other_instance},
  };
  for (const Case& each : cases) {
    INFO("case ", &each - cases.data());
    Freshness facts;
    facts.catalog_until = facts.server_until = now;
    facts.others = OtherInstances::in_fleet;
    each.change(facts);
    CHECK(explain(missing_proof(facts, each.promise, now)).name == explain(each.cause).name);
  }
}

TEST_CASE("a read waits briefly for the monitor's first check") {
  for (const bool arrives : {true, false}) {
    World world;
    Client client(world);
    client.run(read_row(0));
    world.freshness().others = OtherInstances::unchecked;
    world.backend.check_server = [] { return true; };
    client.ask(read_row(0));
    client.settle();
    REQUIRE_FALSE(client.take_answer());
    if (arrives) {
      world.freshness().others = OtherInstances::in_fleet;
      world.freshness().notify();
    } else {
      world.worker.now += 500ms;
      client.tick();
    }
    client.settle();
    CHECK(client.take_answer());
    CHECK(world.reads_run() == (arrives ? 1 : 2));
  }
}

TEST_CASE("a client of another server than the monitor's gets no hits") {
  World world;
  Client client(world);
  client.run(read_row(0));
  ++world.freshness().server_identity;
  client.run(read_row(0));
  CHECK(world.reads_run() == 2);
}

TEST_CASE("a table that the server writes by itself is cached only under a feed") {
  for (const bool has_feed : {false, true}) {
    World world({Engine::mysql});
    world.change_schema([](catalog::Schema& schema) { schema.server_code = {"UPDATE shop.item SET qty = 0"}; });
    world.freshness().feed_has_all_tables = true;
    if (has_feed) world.freshness().followed(world.worker.now);
    Client client(world);
    client.run(read_row(0));
    client.run(read_row(0));
    CHECK(world.reads_run() == (has_feed ? 1 : 2));
  }
}

TEST_CASE("an instance counts as using every database until its write of unknown reach has committed") {
  World world({Engine::mysql});
  policy::UsedDatabases& used = world.backend.used_databases;
  Client client(world);
  client.run(write_row(0));
  CHECK(used.list(world.worker.now).value().contains("shop"));
  client.run("BEGIN");
  client.run("UPDATE unheard_of SET qty = 1");
  for (const auto later : {0s, 10s}) CHECK_FALSE(used.list(world.worker.now + later));
  client.run("COMMIT");
  CHECK_FALSE(used.list(world.worker.now + 20s));
  CHECK(used.list(world.worker.now + 23s));
}

TEST_CASE("a schema change keeps its table from the cache until the catalog has been reloaded") {
  for (const Setup& setup : every_setup(2)) {
    INFO(describe(setup));
    World world(setup);
    Client client(world);
    client.run(read_row(0));
    client.run("ALTER TABLE item ADD colour int");
    REQUIRE(world.catalog.reloads.size() == 1);
    for (int round = 0; round < 2; ++round) client.run(read_row(0));
    CHECK(world.reads_run() == 3);
    world.catalog.reloads.clear();
    for (int round = 0; round < 2; ++round) client.run(read_row(0));
    CHECK(world.reads_run() == 4);
  }
}

TEST_CASE("a statement that SQL's PREPARE made evicts what it writes") {
  World world;
  Client client(world);
  client.run("PREPARE touch AS UPDATE item SET qty = 0 WHERE id = 0");
  client.run(read_row(0));
  client.run("EXECUTE touch");
  client.run(read_row(0));
  CHECK(world.reads_run() == 2);
  CHECK(world.catalog.reloads.empty());
}

TEST_CASE("a read without a rule is counted as a hit that a rule would have given") {
  World world({.rule = {.name = "other", .user = "nobody"}});
  stats::SimulatedCache simulated;
  world.backend.simulated_cache = &simulated;
  Client client(world);
  for (const std::string& sql : {read_row(0), read_row(0), write_row(0), read_row(0), read_row(0)}) client.run(sql);
  CHECK(world.reads_run() == 4);
  std::uint64_t would_hit = 0;
  for (const auto& [key, counts] : world.recorder.report().digests) would_hit += counts.would_hit;
  CHECK(would_hit == 2);
}

}  // namespace

}  // namespace cistern::model
