#include <doctest/doctest.h>

#include "tests/model/world.hpp"

namespace cistern::model {
namespace {

using namespace std::chrono_literals;
using stats::FoundBy;
using stats::MissCause;

const rules::Rule on_trial{.name = "r", .verify = 1};

void with_cached_row(const rules::Rule& rule, const std::function<void(World&, Client&)>& play) {
  for (const Setup& setup : every_setup(2, rule)) {
    INFO(describe(setup));
    World world(setup);
    Client client(world);
    client.run(read_row(0));
    play(world, client);
  }
}

stats::DigestCounts counts_of(const World& world, std::string_view start) {
  stats::DigestCounts sum;
  for (const auto& [key, counts] : world.recorder.report().digests) {
    if (counts.text.starts_with(start)) sum += counts;
  }
  return sum;
}

std::uint64_t mismatches(const World& world, FoundBy found_by = FoundBy::verify) {
  return world.backend.mismatches.total(found_by);
}

TEST_CASE("a verified read gets the database's answer, and a mismatch evicts its table") {
  with_cached_row(on_trial, [](World& world, Client& client) {
    client.run(read_row(1));
    CHECK(client.value(read_row(0)) == "0");
    CHECK(mismatches(world) == 0);
    world.database.rows[0] = 7;
    CHECK(client.value(read_row(0)) == "7");
    CHECK(mismatches(world) == 1);
    client.run(read_row(1));
    const stats::DigestCounts counts = counts_of(world, "SELECT qty");
    CHECK(counts.verified == 2);
    CHECK(counts.served().calls == 0);
    CHECK(counts.misses.by_writer.at(0).writer == invalidation::Writer::verify);
  });
}

TEST_CASE("a write that overtakes a verified read is no mismatch") {
  with_cached_row(on_trial, [](World& world, Client& client) {
    client.ask(read_row(0));
    while (!client.has_server() && client.wake()) {
    }
    Client(world).run(write_row(0));
    client.settle();
    CHECK(client.take_answer().value().values.at(0) == "1");
    CHECK(counts_of(world, "SELECT qty").verified == 1);
    CHECK(mismatches(world) == 0);
  });
}

TEST_CASE("under a change feed, a difference counts only once the feed has passed it by") {
  for (const bool is_reported : {false, true}) {
    with_cached_row(on_trial, [is_reported](World& world, Client& client) {
      world.freshness().followed(world.worker.now);
      world.database.rows[0] = 7;
      CHECK(client.value(read_row(0)) == "7");
      world.backend.judge.poll(world.backend, world.worker.now);
      CHECK(mismatches(world) == 0);
      if (is_reported) world.versions.touch(std::array{invalidation::all_rows});
      world.freshness().followed(world.worker.now + 1s);
      world.backend.judge.poll(world.backend, world.worker.now + 1s);
      CHECK(mismatches(world) == (is_reported ? 0 : 1));
    });
  }
}

TEST_CASE("a share of the hits is verified") {
  with_cached_row({.name = "r", .verify = 0.25}, [](World& world, Client& client) {
    for (int i = 0; i < 1000; ++i) client.run(read_row(0));
    const stats::DigestCounts counts = counts_of(world, "SELECT qty");
    CHECK(counts.verified + counts.served().calls == 1000);
    // Over seven standard deviations.
    CHECK(counts.verified > 150);
    CHECK(counts.verified < 350);
  });
}

TEST_CASE("each miss has its cause, and a change at expiry is reported") {
  with_cached_row({.name = "r"}, [](World& world, Client& client) {
    client.run(write_row(0));
    client.run(read_row(0));
    world.worker.now += 61s;
    client.run(read_row(0));
    CHECK(mismatches(world, FoundBy::expiry) == 0);
    world.worker.now += 61s;
    world.database.rows[0] = 7;
    client.run(read_row(0));
    CHECK(mismatches(world, FoundBy::expiry) == 1);
    world.store.clear();
    client.run(read_row(0));

    const stats::Misses misses = counts_of(world, "SELECT qty").misses;
    CHECK(misses[MissCause::first_seen].calls == 1);
    CHECK(misses[MissCause::evicted].calls == 1);
    CHECK(misses[MissCause::expired].calls == 2);
    CHECK(misses[MissCause::flushed].calls == 1);
    CHECK(misses.unchanged() == 1);
    CHECK(misses.by_writer.at(0).writer == invalidation::Writer{counts_of(world, "UPDATE").digest});
  });
}

}  // namespace
}  // namespace cistern::model
