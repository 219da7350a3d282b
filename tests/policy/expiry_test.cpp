#include <doctest/doctest.h>

#include "tests/model/world.hpp"

namespace cistern::model {
namespace {

using namespace std::chrono_literals;
using policy::RefreshRequest;
using Kind = policy::RefreshResult::Kind;

struct RecordingRefresher final : policy::Refresher {
  void revalidate(std::uint64_t /*key*/, RefreshRequest request) override { urgent.push_back(std::move(request)); }
  void renew(std::uint64_t /*key*/, RefreshRequest request, cache::Instant when, cache::EntryPtr /*entry*/,
             bool /*heeds_rows*/) override {
    planned.push_back(std::move(request));
    due = when;
  }

  std::vector<RefreshRequest> urgent;
  std::vector<RefreshRequest> planned;
  cache::Instant due;
};

// Row 0 is cached as 0, and the database has 1 by a write that Cistern has not seen.
struct Aged {
  explicit Aged(const Setup& setup) : world(setup) {
    if (setup.pool_size > 0) world.backend.refresher = &refresher;
    client.run(read_row(0));
    world.database.rows[0] = 1;
  }

  RecordingRefresher refresher;
  World world;
  Client client{world};
};

void pooled(const rules::Rule& rule, const std::function<void(Aged&)>& play) {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    const Setup setup{engine, 2, rule};
    INFO(describe(setup));
    Aged aged(setup);
    play(aged);
  }
}

const rules::Rule revalidating{.name = "r", .stale_while_revalidate = 10s};
const rules::Rule lasting{.name = "r", .stale_if_error = 10min};

TEST_CASE("a stale entry is served while one background read replaces it") {
  pooled(revalidating, [](Aged& aged) {
    aged.world.worker.now += 61s;
    CHECK(aged.client.value(read_row(0)) == "0");
    CHECK(aged.client.value(read_row(0)) == "0");
    REQUIRE(aged.refresher.urgent.size() == 1);
    CHECK(aged.world.run_in_background(aged.refresher.urgent[0]).kind == Kind::done);
    CHECK(aged.client.value(read_row(0)) == "1");
    CHECK(aged.world.reads_run() == 2);
  });
}

TEST_CASE("but not past its time, and not after a write") {
  pooled(revalidating, [](Aged& aged) {
    aged.world.worker.now += 70s;
    CHECK(aged.client.value(read_row(0)) == "1");
    aged.world.worker.now += 61s;
    aged.client.run(write_row(0));
    CHECK(aged.client.value(read_row(0)) == "2");
  });
}

TEST_CASE("with relayed logins one client revalidates, and the others take the stale entry") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    Aged aged({engine, 0, revalidating});
    Client other(aged.world);
    aged.world.worker.now += 61s;
    aged.client.ask(read_row(0));
    CHECK(other.value(read_row(0)) == "0");
    aged.client.settle();
    CHECK(other.value(read_row(0)) == "1");
  }
}

TEST_CASE("a background read repeats a prepared statement under its client's settings") {
  pooled({.name = "r", .refresh = true}, [](Aged& aged) {
    const auto prepared_value = [&] {
      aged.client.ask_prepared(read_row(1));
      aged.client.settle();
      return aged.client.take_answer().value().values.at(0);
    };
    aged.client.run(aged.world.backend.engine == Engine::postgres ? "SET TimeZone = 'Tokyo'"
                                                                  : "SET time_zone = 'Tokyo'");
    aged.world.worker.now += 2s;
    aged.client.tick();
    aged.client.settle();
    const cache::Instant filled = aged.world.worker.now;
    for (int hit = 0; hit < 3; ++hit) CHECK(prepared_value() == "0 Tokyo");
    REQUIRE(aged.refresher.planned.size() == 1);
    CHECK(aged.refresher.due >= filled + 45s);
    CHECK(aged.refresher.due <= filled + 54s);

    aged.world.database.rows[1] = 7;
    aged.world.worker.now = aged.refresher.due;
    CHECK(aged.world.run_in_background(aged.refresher.planned[0]).kind == Kind::done);
    const std::size_t reads = aged.world.reads_run();
    CHECK(prepared_value() == "7 Tokyo");
    CHECK(aged.world.reads_run() == reads);
  });
}

TEST_CASE("a background read says why it did not run") {
  pooled(revalidating, [](Aged& aged) {
    World& world = aged.world;
    world.worker.now += 61s;
    aged.client.run(read_row(0));
    RefreshRequest request = aged.refresher.urgent.at(0);
    {
      const invalidation::Hold write(world.versions, std::array{invalidation::all_rows});
      CHECK(world.run_in_background(request).kind == Kind::postponed);
    }
    world.refusal = policy::Refusal::unreachable("down");
    CHECK(world.run_in_background(request).kind == Kind::outage);
    world.refusal.reset();
    request.text = write_row(0);
    CHECK(world.run_in_background(request).kind == Kind::failed);
    CHECK(world.database.runs("UPDATE") == 0);
    request.account.user = "nobody";
    CHECK(world.run_in_background(request).kind != Kind::done);
  });
}

TEST_CASE("stale_if_error serves an expired entry only in an outage, and only for its time") {
  pooled(lasting, [](Aged& aged) {
    World& world = aged.world;
    world.worker.now += 61s;
    CHECK(aged.client.value(read_row(0)) == "1");
    world.worker.now += 61s;
    world.database.rows[0] = 2;
    world.refusal = policy::Refusal::unreachable("down");
    CHECK(aged.client.value(read_row(0)) == "1");
    world.worker.now += 10min;
    CHECK_FALSE(aged.client.run(read_row(0)).error.empty());
  });
}

TEST_CASE("it goes on without the monitor's proofs, which a healthy database's reads do not") {
  pooled(lasting, [](Aged& aged) {
    World& world = aged.world;
    world.freshness().catalog_until = world.worker.now;
    world.worker.now += 1s;
    CHECK(aged.client.value(read_row(0)) == "1");
    world.refusal = policy::Refusal::unreachable("down");
    CHECK(aged.client.value(read_row(0)) == "0");
  });
}

}  // namespace

}  // namespace cistern::model
