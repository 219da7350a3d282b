#include "tests/session/script.hpp"

#include <doctest/doctest.h>

#include "protocol/crypto.hpp"
#include "protocol/postgres/messages.hpp"

namespace cistern::model {
namespace {

enum class Fault : std::uint8_t { server_lost, client_lost, client_ended, statement_fails, cancelled, no_connection };
constexpr std::array faults{Fault::server_lost,     Fault::client_lost, Fault::client_ended,
                            Fault::statement_fails, Fault::cancelled,   Fault::no_connection};

std::string reply_of(Server& server, std::string_view bytes) {
  server.input += bytes;
  while (server.step()) {
  }
  return std::exchange(server.output, {});
}

std::vector<std::string> play_direct(const Setup& setup, const Script& script) {
  Database database{setup.engine, setup.is_mariadb};
  std::array servers{make_server(database), make_server(database)};
  for (const auto& server : servers) {
    const std::unique_ptr<Driver> driver = make_driver(setup.engine);
    for (std::string input; !driver->is_logged_in;) input += reply_of(*server, driver->log_in(input));
  }
  std::vector<std::string> replies;
  replies.reserve(script.turns.size());
  for (const Script::Turn& turn : script.turns) replies.push_back(reply_of(*servers.at(turn.client), turn.bytes));
  return replies;
}

// One run through Cistern.
class Performance {
 public:
  Performance(const Setup& setup, const std::function<void(World&)>& prepare) : world(setup) {
    if (prepare) prepare(world);
    for (auto& client : clients_) client = std::make_unique<Client>(world);
  }

  // `fault` strikes the turn's client before that step.
  std::vector<std::string> play(const Script& script, std::size_t step = SIZE_MAX, Fault fault = {}) {
    std::vector<std::string> replies;
    replies.reserve(script.turns.size());
    for (const Script::Turn& turn : script.turns) {
      Client& client = *clients_.at(turn.client);
      client.send(turn.bytes);
      for (bool moved = true; moved; moved = client.step() || clients_.at(1 - turn.client)->step()) {
        if (steps++ == step) strike(client, fault);
      }
      world.refusal.reset();
      replies.push_back(client.take_output());
    }
    return replies;
  }

  // Whether each session either answers or has ended.
  bool answers() {
    const std::string sync(world.backend.engine == Engine::postgres ? protocol::postgres::sync : "");
    for (const auto& client : clients_) client->send(sync + client->driver->query("ROLLBACK"));
    for (int round = 0; round < 3; ++round) {
      world.worker.now += std::chrono::seconds(1);
      for (const auto& client : clients_) {
        client->tick();
        client->settle();
      }
    }
    const bool is_pinned = std::ranges::any_of(
        clients_, [](const auto& client) { return client->alive() && !client->session->summary().pinned.empty(); });
    return is_pinned || std::ranges::all_of(clients_, [](const auto& client) {
             return !client->alive() || !client->take_output().empty();
           });
  }

  // Whether a newcomer finds the true rows under the default settings, and gets hits.
  bool is_clean() {
    for (auto& client : clients_) client.reset();
    world.catalog.reloads.clear();
    Client newcomer(world);
    std::vector<std::string> rows;
    rows.reserve(row_count);
    for (const int value : world.database.rows) rows.push_back(std::to_string(value));
    const bool is_true = newcomer.run(read_all).values == rows && newcomer.value(read_row(0)) == rows[0];
    const std::size_t reads = world.reads_run();
    return is_true && newcomer.run(read_all).values == rows && world.reads_run() == reads;
  }

  World world;
  std::size_t steps = 0;

 private:
  void strike(Client& client, Fault fault) {
    switch (fault) {
      case Fault::server_lost: return client.lose_server();
      case Fault::client_lost: return client.lose_client();
      case Fault::client_ended: return client.end_input();
      case Fault::statement_fails: return client.fail_next_statement();
      case Fault::no_connection: world.refusal = policy::Refusal::unreachable("a test says so"); return;
      case Fault::cancelled: break;
    }
    world.backend.waiters.cancel(client.driver->cancel_key);
    world.logins.client_keys.interrupt(client.driver->cancel_key, nullptr, pool::ClientKeys::Interrupt::cancel);
  }

  std::array<std::unique_ptr<Client>, 2> clients_;
};

void check_faults(const Setup& setup, const Script& script, const std::function<void(World&)>& prepare,
                  std::size_t steps) {
  for (const Fault fault : faults) {
    if (setup.pool_size == 0 && (fault == Fault::no_connection || fault == Fault::cancelled)) continue;
    for (std::size_t step = 0; step < steps; ++step) {
      INFO("fault ", static_cast<int>(fault), " before step ", step);
      Performance performance(setup, prepare);
      performance.play(script, step, fault);
      REQUIRE(performance.answers());
      REQUIRE(performance.is_clean());
    }
  }
}

}  // namespace

void check_script(const Setup& setup, const Script& script, const std::function<void(World&)>& prepare) {
  INFO(script.name, " (", describe(setup), ")");
  Performance performance(setup, prepare);
  const std::vector<std::string> replies = performance.play(script);
  const std::vector<std::string> direct = play_direct(setup, script);
  for (std::size_t turn = 0; turn < direct.size(); ++turn) {
    INFO("turn ", turn);
    REQUIRE(protocol::to_hex(replies[turn]) == protocol::to_hex(direct[turn]));
  }
  CHECK(performance.world.reads_run() == script.reads_run);
  CHECK(performance.answers());
  CHECK(performance.is_clean());
  check_faults(setup, script, prepare, performance.steps);
}

}  // namespace cistern::model
