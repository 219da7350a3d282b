// Seeded interleavings of reads, fills, waiters, commits and broken connections, checked against the promise: no read
// is older than a write acknowledged, or a value seen, before it began.
#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "tests/session/model.hpp"

namespace cistern::session::model {
namespace {

class Simulation {
 public:
  Simulation(unsigned seed, rules::Rule rule) : world_(std::move(rule)), random_(seed), clients_(6) {
    for (Client& client : clients_) client.link = std::make_unique<Link>(world_);
  }

  void run(int steps) {
    for (int i = 0; i < steps; ++i) step(clients_[below(clients_.size())]);
    for (int round = 0; round < 4; ++round) {
      for (Client& client : clients_) {
        client.link->settle();
        hear(client);
      }
    }
    stranded = static_cast<int>(std::ranges::count_if(
        clients_, [](const Client& client) { return client.busy && !client.lost && client.link->alive(); }));
  }

  [[nodiscard]] std::uint64_t count(observe::Outcome outcome) const { return world_.recorder.totals()[outcome].calls; }

  int wrong = 0;
  int stranded = 0;

 private:
  struct Client {
    std::unique_ptr<Link> link;
    bool busy = false;
    bool lost = false;
    bool in_transaction = false;
    std::set<int> written;
    int first_row = 0;
    std::array<int, row_count> floor{};  // What was known when its read began.
  };

  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }

  void step(Client& client) {
    Link& link = *client.link;
    const int choice = below(100);
    if (!link.alive()) {
      // The server may still run what it was sent, any time before its side ends.
      if (choice < 20) link.run_server();
      if (choice >= 90) client = {std::make_unique<Link>(world_)};
    } else if (choice < 35) {
      if (!client.busy && !client.lost) ask(client);
    } else if (choice < 60) {
      link.run_server();
    } else if (choice < 85) {
      link.deliver(choice < 80 ? SIZE_MAX : 1 + below(20));
    } else if (choice < 98) {
      link.wake();
    } else {
      disturb(client);
    }
    if (!client.lost) hear(client);
  }

  void disturb(Client& client) {
    switch (below(6)) {
      case 0: client.lost = true; return client.link->lose_client();
      case 1: return client.link->lose_server();
      case 2: return client.link->fail_next_read();
      default: world_.desk.now += std::chrono::seconds(1); return client.link->tick();
    }
  }

  void ask(Client& client) {
    const int choice = below(100);
    const int row = below(row_count);
    client.busy = true;
    client.floor = known_;
    client.first_row = choice < 65 ? row : 0;
    if (choice < 78) return client.link->ask(choice < 65 ? read_row(row) : read_all);
    if (choice < 90) {
      if (client.in_transaction) client.written.insert(row);
      return client.link->ask(write_row(row));
    }
    client.written.clear();
    client.in_transaction = !client.in_transaction;
    if (client.in_transaction) return client.link->ask("BEGIN");
    client.link->ask(choice < 98 ? "COMMIT" : "ROLLBACK");
  }

  void hear(Client& client) {
    const std::optional<Answer> answer = client.link->take_answer();
    if (!answer) return;
    client.busy = false;
    for (const auto& [row, value] : answer->committed) known_.at(row) = std::max(known_.at(row), value);
    int row = client.first_row;
    for (const int value : answer->values) {
      const bool right = client.written.contains(row) ? value == uncommitted
                                                      : value >= client.floor.at(row) && value <= world_.rows.at(row);
      wrong += right ? 0 : 1;
      known_.at(row) = std::max(known_.at(row), value);
      ++row;
    }
  }

  World world_;
  std::mt19937 random_;
  std::vector<Client> clients_;
  std::array<int, row_count> known_{};
};

TEST_CASE("no interleaving gives a stale or an uncommitted value, or strands a waiter") {
  std::uint64_t hits = 0;
  std::uint64_t merged = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Simulation simulation(seed, {.name = "everything"});
    simulation.run(10'000);
    CHECK(simulation.wrong == 0);
    CHECK(simulation.stranded == 0);
    hits += simulation.count(observe::Outcome::hit);
    merged += simulation.count(observe::Outcome::merged);
  }
  CHECK(hits > 10'000);
  CHECK(merged > 1000);
}

TEST_CASE("the model notices stale reads") {
  Simulation simulation(0, {.name = "careless", .invalidate = false});
  simulation.run(10'000);
  CHECK(simulation.wrong > 0);
}

}  // namespace
}  // namespace cistern::session::model
