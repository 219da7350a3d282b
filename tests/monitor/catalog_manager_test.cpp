#include "monitor/catalog_manager.hpp"

#include <doctest/doctest.h>

#include <array>
#include <atomic>
#include <thread>

#include "tests/catalog/schemas.hpp"
#include "tests/monitor/scripted_server.hpp"

namespace cistern::monitor {
namespace {

using namespace std::chrono_literals;
using catalog::table;
using State = ScriptedServer::State;

// The deadline only ends a test that has failed.
bool eventually(const std::function<bool()>& condition) {
  for (const auto deadline = catalog::Clock::now() + 20s; catalog::Clock::now() < deadline;
       std::this_thread::sleep_for(1ms)) {
    if (condition()) return true;
  }
  return false;
}

struct Kept {
  invalidation::Versions versions;
  ScriptedServer server;
  Timing timing{.poll = 1h};
  std::optional<CatalogManager> catalog_manager;

  void start(Engine engine = Engine::postgres) {
    catalog_manager.emplace(config::Backend{.name = "test", .engine = engine, .database = "shop"}, versions, timing,
                            server.loaders());
  }

  // Returns once every load that this causes has ended.
  std::shared_ptr<const catalog::Published> watch(const std::string& database) {
    auto published = catalog_manager->watch(database);
    REQUIRE(eventually([&] { return published->schema() && !catalog_manager->await_load(database, [] {}); }));
    return published;
  }

  invalidation::Hold hold(std::string_view name) { return {versions, std::array{invalidation::definition_tag(name)}}; }
  [[nodiscard]] bool held(std::string_view name) const { return versions.is_held(invalidation::definition_tag(name)); }
  std::size_t loads(const std::string& database) { return server.state().loads[database].size(); }

  // Returns once a process list that began after the call has been acted on.
  void await_process_list() {
    const int seen = server.state().process_lists;
    REQUIRE(eventually([&] { return server.state().process_lists >= seen + 2; }));
  }

  void set_sessions(std::vector<catalog::ServerSession> sessions) {
    server.change([&](State& state) { state.sessions = std::move(sessions); });
  }
};

TEST_CASE_FIXTURE(Kept, "a hold outlasts a load that began before it, and requests are merged") {
  start();
  const auto published = watch("shop");
  const std::size_t before = loads("shop");
  server.change([](State& state) { state.paused = true; });
  catalog_manager->reload("shop", {.names = {"a"}}, hold("a"));
  REQUIRE(eventually([&] { return loads("shop") == before + 1; }));

  server.change([](State& state) { state.schema = catalog::schema_of({table("b")}); });
  catalog_manager->reload("shop", {.names = {"b"}}, hold("b"));
  catalog_manager->reload("shop", {.names = {"c"}, .privileges = true}, hold("c"));
  std::atomic<int> woken = 0;
  REQUIRE(catalog_manager->await_load(
      "shop", [&] { woken = !held("b") && published->schema()->relations.contains("b") ? 1 : -1; }));

  server.change([&](State& state) { state.loads_let_through = before + 1; });
  REQUIRE(eventually([&] { return loads("shop") == before + 2; }));
  CHECK_FALSE(held("a"));
  CHECK(held("b"));
  CHECK(woken == 0);
  const invalidation::SchemaChange merged = server.state().loads["shop"].back();
  CHECK(merged.names == std::vector<std::string>{"b", "c"});
  CHECK(merged.privileges);

  server.change([](State& state) { state.paused = false; });
  REQUIRE(eventually([&] { return woken != 0; }));
  CHECK(woken == 1);
  CHECK_FALSE(held("c"));
}

TEST_CASE_FIXTURE(Kept, "while the monitor is down holds stay, and nobody waits") {
  start();
  const auto published = watch("shop");
  server.change([](State& state) { state.down = true; });
  catalog_manager->reload("shop", {.names = {"a"}}, hold("a"));
  REQUIRE(eventually([&] { return server.state().refusals >= 2; }));
  CHECK(held("a"));
  CHECK_FALSE(catalog_manager->await_load("shop", [] {}));

  server.change([](State& state) { state.down = false; });
  REQUIRE(eventually([&] { return !held("a"); }));
  CHECK(server.state().loads["shop"].back().names == std::vector<std::string>{"a"});
}

TEST_CASE_FIXTURE(Kept, "a dropped database loses its schema and its entries, and keeps no hold") {
  start();
  const auto published = watch("other");
  const invalidation::Stamp before = versions.now();
  server.change([](State& state) { state.dropped = {"other"}; });
  catalog_manager->reload("other", {}, hold("a"));
  REQUIRE(eventually([&] { return !held("a"); }));
  CHECK_FALSE(published->schema());
  CHECK_FALSE(versions.unchanged_since(invalidation::all_definitions, before));
}

TEST_CASE_FIXTURE(Kept, "a poll finds a trigger that nobody announced") {
  timing.poll = 1ms;
  server.change([](State& state) { state.schema = catalog::schema_of({table("a")}); });
  start();
  const auto published = watch("shop");
  REQUIRE(eventually([&] { return !versions.is_held(invalidation::all_rows); }));
  const invalidation::Stamp before = versions.now();
  catalog::Relation triggered = table("a");
  triggered.triggers.emplace_back();
  server.change([&](State& state) { state.schema = catalog::schema_of({triggered}); });
  REQUIRE(eventually([&] { return published->generation() == 2; }));
  CHECK_FALSE(versions.unchanged_since(invalidation::all_rows, before));
}

TEST_CASE_FIXTURE(Kept, "a change of privileges in one database refreshes the others") {
  start();
  const auto shop = watch("shop");
  const auto other = watch("other");
  server.change([](State& state) { state.schema.server_wide = 1; });
  catalog_manager->reload("shop", {.privileges = true}, {});
  CHECK(eventually([&] { return other->schema()->server_wide == 1; }));
}

TEST_CASE_FIXTURE(Kept, "MySQL has one schema, whatever the database") {
  start(Engine::mysql);
  CHECK(watch("one") == watch("two"));
  CHECK(server.state().loads.size() == 1);
}

TEST_CASE_FIXTURE(Kept, "the monitor leaves a database with its last user, and loads again for the next") {
  timing.connection_linger = 0ms;
  start();
  auto published = watch("shop");
  catalog_manager->reload("shop", {}, hold("a"));
  REQUIRE(eventually([&] { return !held("a"); }));
  CHECK(server.state().connected.contains("shop"));
  published.reset();
  REQUIRE(eventually([&] { return server.state().connected.empty(); }));

  server.change([](State& state) { state.schema = catalog::schema_of({table("a")}); });
  CHECK(watch("shop")->schema()->relations.contains("a"));
}

TEST_CASE_FIXTURE(Kept, "polls of the URL's database share a login while it has no user") {
  timing = {.poll = 1ms, .connection_linger = 0ms, .idle_visit = 1h};
  start();
  REQUIRE(eventually([&] { return server.state().polls > 10; }));
  CHECK(server.state().logins <= 2);
}

TEST_CASE_FIXTURE(Kept, "entries do not survive a time in which their database was not watched") {
  timing.watch_linger = 50ms;
  timing.connection_linger = 1h;
  start();
  const invalidation::Stamp before = versions.now();
  watch("other");
  REQUIRE(eventually([&] { return !server.state().connected.contains("other"); }));
  CHECK(versions.unchanged_since(invalidation::all_definitions, before));
  const auto again = catalog_manager->watch("other");
  CHECK_FALSE(versions.unchanged_since(invalidation::all_definitions, before));
}

TEST_CASE_FIXTURE(Kept, "past the limit a database is not cached, until another is left") {
  timing.max_databases = 4;
  start();
  std::vector<std::shared_ptr<const catalog::Published>> users;
  while (users.size() + 1 < timing.max_databases) users.push_back(watch(std::to_string(users.size())));
  CHECK_FALSE(catalog_manager->watch("extra")->schema());
  catalog_manager->reload("extra", {}, hold("a"));
  CHECK_FALSE(held("a"));
  CHECK(loads("extra") == 0);
  users.pop_back();
  CHECK(watch("extra")->schema());
}

TEST_CASE_FIXTURE(Kept, "a broken commit is held until its connection has left the server") {
  start();
  const auto published = watch("shop");
  const std::size_t before = loads("shop");
  set_sessions({{.id = 7}});
  catalog_manager->outlive(7, "shop", hold("a"));
  await_process_list();
  CHECK(held("a"));

  SUBCASE("it ends") { set_sessions({}); }
  SUBCASE("a newer one has its number") { set_sessions({{.id = 7, .age = 0ms}}); }
  REQUIRE(eventually([&] { return !held("a"); }));
  CHECK(loads("shop") == before + 1);
}

TEST_CASE_FIXTURE(Kept, "nothing is cached until the writes that ran at start-up have ended") {
  set_sessions({{.id = 1, .activity = catalog::Activity::writing}, {.id = 2}});
  start();
  await_process_list();
  CHECK(versions.is_held(invalidation::all_rows));
  set_sessions({{.id = 1}, {.id = 2, .activity = catalog::Activity::writing}});
  CHECK(eventually([&] { return !versions.is_held(invalidation::all_rows); }));
}

TEST_CASE_FIXTURE(Kept, "nothing is stored that a short call at start-up would drop a moment later") {
  timing.call_grace = 1h;
  set_sessions({{.id = 1, .activity = catalog::Activity::calling}});
  start();
  await_process_list();
  CHECK(versions.is_held(invalidation::all_rows));
  set_sessions({});
  CHECK(eventually([&] { return !versions.is_held(invalidation::all_rows); }));
}

TEST_CASE_FIXTURE(Kept, "a long call at start-up stops blocking, and invalidates when it ends") {
  set_sessions({{.id = 1, .activity = catalog::Activity::calling}});
  start();
  REQUIRE(eventually([&] { return !versions.is_held(invalidation::all_rows); }));
  const invalidation::Stamp before = versions.now();
  CHECK(versions.unchanged_since(invalidation::all_rows, before));
  set_sessions({});
  CHECK(eventually([&] { return !versions.unchanged_since(invalidation::all_rows, before); }));
}

TEST_CASE_FIXTURE(Kept, "nothing is cached while the monitor cannot list sessions") {
  server.change([](State& state) { state.sessions.reset(); });
  start();
  await_process_list();
  CHECK(versions.is_held(invalidation::all_rows));
  set_sessions({});
  CHECK(eventually([&] { return !versions.is_held(invalidation::all_rows); }));
}

TEST_CASE_FIXTURE(Kept, "the catalog_manager can end in the middle of a load") {
  server.change([](State& state) { state.paused = true; });
  start();
  catalog_manager->reload("shop", {}, hold("a"));
  REQUIRE(eventually([&] { return loads("shop") == 1; }));
  catalog_manager.reset();
  CHECK_FALSE(held("a"));
}

}  // namespace
}  // namespace cistern::monitor
