// Seeded interleavings of reads, fills, waiters, commits and broken connections, checked against the promise: no read
// is older than a write acknowledged, or a value seen, before it began. Under REPEATABLE READ, that is before its
// transaction first read, and all of a transaction's reads must fit one moment.
#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "tests/model/world.hpp"

namespace cistern::model {
namespace {

class Simulation {
 public:
  Simulation(unsigned seed, const Setup& setup) : world_(setup), random_(seed), actors_(6) {
    for (Actor& actor : actors_) actor.client = std::make_unique<Client>(world_);
  }

  void run(int steps) {
    for (int i = 0; i < steps; ++i) step(actors_[below(actors_.size())]);
    // Open transactions may keep others from the pool.
    for (std::size_t round = 0; round < 3 * actors_.size(); ++round) {
      for (Actor& actor : actors_) {
        if (!actor.busy && std::exchange(actor.in_transaction, false)) actor.client->lose_client();
        actor.client->tick();
        actor.client->settle();
        if (!actor.lost) hear(actor);
      }
    }
    stranded = static_cast<int>(std::ranges::count_if(
        actors_, [](const Actor& actor) { return actor.busy && !actor.lost && actor.client->alive(); }));
  }

  [[nodiscard]] std::uint64_t count(stats::Outcome outcome) const { return world_.recorder.totals()[outcome].calls; }

  int wrong = 0;
  int stranded = 0;
  int torn = 0;  // Reads that fit no moment together with their transaction's earlier ones.

 private:
  struct Actor {
    std::unique_ptr<Client> client;
    bool busy = false;
    bool lost = false;
    bool in_transaction = false;
    bool has_snapshot = false;
    std::set<int> written;
    std::optional<int> writing;
    int first_row = 0;
    std::array<int, row_count> floor{};  // What was known when its read began.
    std::map<int, int> seen;             // In its REPEATABLE READ transaction.
  };

  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }

  void step(Actor& actor) {
    Client& client = *actor.client;
    const int choice = below(100);
    if (!client.alive()) {
      // The server may still run what it was sent, any time before its side ends.
      if (choice < 20) client.run_server();
      if (choice >= 90) actor = {std::make_unique<Client>(world_)};
    } else if (choice < 35) {
      if (!actor.busy && !actor.lost) ask(actor);
    } else if (choice < 60) {
      client.run_server();
    } else if (choice < 85) {
      client.deliver(choice < 80 ? SIZE_MAX : 1 + below(20));
    } else if (choice < 98) {
      client.wake();
    } else {
      disturb(actor);
    }
    if (!actor.lost) hear(actor);
  }

  void disturb(Actor& actor) {
    switch (below(6)) {
      case 0: actor.lost = true; return actor.client->lose_client();
      case 1: return actor.client->lose_server();
      case 2: return actor.client->fail_next_statement();
      default: world_.worker.now += std::chrono::seconds(1); return actor.client->tick();
    }
  }

  void ask(Actor& actor) {
    const int choice = below(100);
    const int row = below(row_count);
    Client& client = *actor.client;
    const auto send = below(2) == 0 ? &Client::ask : &Client::ask_prepared;
    actor.busy = true;
    if (!actor.has_snapshot) actor.floor = known_;
    actor.first_row = choice < 65 ? row : 0;
    actor.writing.reset();
    if (choice < 65) return (client.*send)(read_row(row));
    if (choice < 78) return client.ask(read_all);
    if (choice < 90) {
      if (actor.in_transaction) actor.writing = row;
      return (client.*send)(write_row(row));
    }
    actor.written.clear();
    actor.seen.clear();
    actor.has_snapshot = false;
    actor.in_transaction = !actor.in_transaction;
    if (actor.in_transaction) return client.ask("BEGIN");
    client.ask(choice < 98 ? "COMMIT" : "ROLLBACK");
  }

  void hear(Actor& actor) {
    const std::optional<Answer> answer = actor.client->take_answer();
    if (!answer) return;
    actor.busy = false;
    // Rather than follow what each engine does to a transaction after an error, the client leaves.
    if (!answer->error.empty()) {
      actor.lost = true;
      return actor.client->lose_client();
    }
    if (actor.writing) actor.written.insert(*actor.writing);
    for (const auto& [row, value] : answer->committed) known_.at(row) = std::max(known_.at(row), value);
    int row = actor.first_row;
    for (const std::string& text : answer->values) {
      const int value = std::stoi(text);
      const bool right = actor.written.contains(row)
                             ? value == uncommitted
                             : value >= actor.floor.at(row) && value <= world_.database.rows.at(row);
      wrong += right ? 0 : 1;
      known_.at(row) = std::max(known_.at(row), value);
      actor.has_snapshot = world_.database.repeatable_read && actor.in_transaction;
      if (actor.has_snapshot && value != uncommitted) see(actor, row, value);
      ++row;
    }
  }

  void see(Actor& actor, int row, int value) {
    const bool repeats = actor.seen.try_emplace(row, value).first->second == value;
    const auto fits = [&](const std::array<int, row_count>& rows) {
      return std::ranges::all_of(actor.seen, [&](const auto& each) { return rows.at(each.first) == each.second; });
    };
    torn += repeats && std::ranges::any_of(world_.database.history, fits) ? 0 : 1;
  }

  World world_;
  std::mt19937 random_;
  std::vector<Actor> actors_;
  std::array<int, row_count> known_{};
};

TEST_CASE("no interleaving gives a stale or an uncommitted value, or strands a waiter") {
  for (const Setup& setup : every_setup(3)) {
    std::uint64_t hits = 0;
    std::uint64_t merged = 0;
    for (unsigned seed = 0; seed < 40; ++seed) {
      INFO(describe(setup), ", seed ", seed);
      Simulation simulation(seed, setup);
      simulation.run(10'000);
      CHECK(simulation.wrong == 0);
      CHECK(simulation.stranded == 0);
      hits += simulation.count(stats::Outcome::hit);
      merged += simulation.count(stats::Outcome::merged);
    }
    CHECK(hits > 2000);
    CHECK(merged > 100);
  }
}

TEST_CASE("each REPEATABLE READ transaction sees one snapshot") {
  for (const std::size_t pool_size : {0, 3}) {
    std::uint64_t hits = 0;
    for (unsigned seed = 0; seed < 40; ++seed) {
      INFO("pool size ", pool_size, ", seed ", seed);
      Simulation simulation(seed, {.engine = Engine::mysql, .pool_size = pool_size, .repeatable_read = true});
      simulation.run(10'000);
      CHECK(simulation.torn == 0);
      CHECK(simulation.wrong == 0);
      CHECK(simulation.stranded == 0);
      hits += simulation.count(stats::Outcome::hit);
    }
    CHECK(hits > 2000);
  }
}

TEST_CASE("the model notices a broken snapshot") {
  Simulation simulation(0, {Engine::mysql, 0, {.name = "lax", .allow_repeatable_read = true}, false, true});
  simulation.run(10'000);
  CHECK(simulation.torn > 0);
}

TEST_CASE("the model notices stale reads") {
  for (const Setup& setup : every_setup(3, {.name = "careless", .invalidate = false})) {
    Simulation simulation(0, setup);
    simulation.run(10'000);
    CHECK(simulation.wrong > 0);
  }
}

}  // namespace
}  // namespace cistern::model
