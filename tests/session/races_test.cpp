#include <doctest/doctest.h>

#include "catalog/names.hpp"
#include "protocol/mysql/answers.hpp"
#include "protocol/mysql/packets.hpp"
#include "protocol/postgres/answers.hpp"
#include "protocol/postgres/messages.hpp"
#include "tests/model/world.hpp"

namespace cistern::model {
namespace {

using namespace std::chrono_literals;

// Three clients whose state has been read, so that a statement's next step is the statement itself.
struct Trio {
  explicit Trio(const Setup& setup) : world(setup) {
    for (Client* const client : {&first, &second, &third}) client->run(read_row(2));
    world.database.log.clear();
  }

  // Until its statement is with the server, or has to wait.
  static void send(Client& client, const std::string& sql) {
    client.ask(sql);
    while (client.wake()) {
    }
  }
  static std::string value_of(Client& client) {
    client.settle();
    return client.take_answer().value().values.at(0);
  }

  World world;
  Client first{world};
  Client second{world};
  Client third{world};
};

void in_every_setup(const std::function<void(Trio&)>& play) {
  for (const Setup& setup : every_setup(4)) {
    INFO(describe(setup));
    Trio trio(setup);
    play(trio);
  }
}

TEST_CASE("concurrent misses cost one query, even if the leader's client has gone") {
  in_every_setup([](Trio& trio) {
    for (Client* const client : {&trio.first, &trio.second, &trio.third}) Trio::send(*client, read_row(0));
    trio.first.lose_client();
    trio.first.settle();
    CHECK(Trio::value_of(trio.second) == "0");
    CHECK(Trio::value_of(trio.third) == "0");
    CHECK(trio.world.reads_run() == 1);
  });
}

TEST_CASE("when the leader fails, one waiter leads") {
  for (const bool by_error : {true, false}) {
    in_every_setup([&](Trio& trio) {
      for (Client* const client : {&trio.first, &trio.second, &trio.third}) Trio::send(*client, read_row(0));
      if (by_error) trio.first.fail_next_statement();
      trio.first.run_server();
      by_error ? trio.first.settle() : trio.first.lose_server();
      trio.second.wake();
      trio.third.wake();
      CHECK(Trio::value_of(trio.second) == "0");
      CHECK(Trio::value_of(trio.third) == "0");
      CHECK(trio.world.reads_run() == 2);
    });
  }
}

TEST_CASE("a waiter asks for itself at its deadline") {
  in_every_setup([](Trio& trio) {
    Trio::send(trio.first, read_row(0));
    Trio::send(trio.second, read_row(0));
    trio.second.tick();
    CHECK_FALSE(trio.second.step());
    CHECK(trio.second.session->summary().state == "waiting");
    trio.world.worker.now += trio.world.backend.fill_wait;
    trio.second.tick();
    CHECK(Trio::value_of(trio.second) == "0");
  });
}

TEST_CASE("a waiter can be cancelled, but only with its own key") {
  in_every_setup([](Trio& trio) {
    Trio::send(trio.first, read_row(0));
    Trio::send(trio.second, read_row(0));
    trio.world.backend.waiters.cancel(trio.second.driver->cancel_key + "x");
    CHECK_FALSE(trio.second.wake());
    trio.world.backend.waiters.cancel(trio.second.driver->cancel_key);
    trio.second.settle();
    const std::string error = trio.second.take_answer().value().error;
    CHECK(error.starts_with(trio.world.backend.engine == Engine::postgres ? "57014" : "70100"));
  });
}

TEST_CASE("a fill that overlaps a write serves neither later waiters nor later reads") {
  for (const bool waits : {true, false}) {
    in_every_setup([&](Trio& trio) {
      Trio::send(trio.first, read_row(0));
      trio.first.run_server();
      trio.second.run(write_row(0));
      if (waits) Trio::send(trio.third, read_row(0));
      trio.first.settle();
      if (!waits) Trio::send(trio.third, read_row(0));
      CHECK(Trio::value_of(trio.third) == "1");
    });
  }
}

TEST_CASE("a write whose connection broke blocks caching until the server has let it go") {
  in_every_setup([](Trio& trio) {
    {
      Client writer(trio.world);
      writer.run(write_row(1));  // Its first statement waits for a probe.
      Trio::send(writer, write_row(0));
      writer.lose_server();
      CHECK(trio.first.value(read_row(0)) == "0");
      writer.run_server();
      CHECK(trio.first.value(read_row(0)) == "1");
    }
    trio.first.run(read_row(0));
    trio.first.run(read_row(0));
    CHECK(trio.world.reads_run() == 3);
  });
}

TEST_CASE("a transaction that may hold locks does not wait") {
  in_every_setup([](Trio& trio) {
    trio.second.run("BEGIN");
    trio.second.run(read_row(1));
    Trio::send(trio.first, read_row(0));
    CHECK(trio.second.value(read_row(0)) == "0");
    CHECK_FALSE(trio.second.session->is_between_transactions());
    CHECK(trio.third.session->is_between_transactions());
  });
}

TEST_CASE("the ttl counts from the start of the fill") {
  in_every_setup([](Trio& trio) {
    Trio::send(trio.first, read_row(0));
    trio.world.worker.now += 59s;
    Trio::value_of(trio.first);
    trio.first.run(read_row(0));
    CHECK(trio.world.reads_run() == 1);
    trio.world.worker.now += 1s;
    trio.first.run(read_row(0));
    CHECK(trio.world.reads_run() == 2);
  });
}

TEST_CASE("a client that only gets hits keeps its own connection from timing out") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    Trio trio({engine});
    trio.world.worker.now += 31s;
    trio.first.run(read_row(2));
    trio.first.tick();
    trio.second.tick();
    CHECK(trio.first.run_server());
    CHECK_FALSE(trio.second.run_server());
    trio.first.settle();
    CHECK(trio.first.take_output().empty());
  }
}

TEST_CASE("the write of a client that leaves while it waits for the pool never runs") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    Trio trio({engine, 1});
    trio.first.run("BEGIN");
    Trio::send(trio.second, write_row(0));
    trio.second.end_input();
    trio.first.run("COMMIT");
    trio.second.settle();
    CHECK(trio.world.database.runs("UPDATE") == 0);
    CHECK_FALSE(trio.second.alive());
  }
}

TEST_CASE("a pooled client's statement is cancelled by its key, and its connection is not used again") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    Trio trio({engine, 2});
    Trio::send(trio.first, write_row(0));
    const std::uint32_t connection = trio.first.server().sql.id;
    if (engine == Engine::mysql) {
      CHECK(trio.second.run("KILL QUERY " + trio.first.driver->cancel_key).error.empty());
    } else {
      Client(trio.world, Client::Start::connected)
          .send(protocol::postgres::encode_startup(
              {.kind = protocol::postgres::Startup::Kind::cancel, .cancel_key = trio.first.driver->cancel_key}));
    }
    trio.first.wake();
    trio.first.settle();
    CHECK_FALSE(trio.first.take_answer().value().error.empty());
    trio.world.worker.now += 1s;
    trio.first.tick();
    trio.first.settle();
    trio.first.run("BEGIN");
    CHECK(trio.first.server().sql.id != connection);
  }
}

TEST_CASE("a server's reason for closing reaches only a client that cannot go on without it") {
  for (const Setup& setup : every_setup(1)) {
    INFO(describe(setup));
    World world(setup);
    Client client(world);
    client.run(write_row(0));
    client.server().output = setup.engine == Engine::postgres
                                 ? protocol::postgres::encode_error("FATAL", "57P01", "restarting")
                                 : protocol::mysql::encode_error(0, 1053, "08S01", "restarting");
    while (client.deliver(3)) {
    }
    client.lose_server();
    CHECK(client.alive() == (setup.pool_size > 0));
    CHECK((client.take_output().find("restarting") == std::string::npos) == client.alive());
  }
}

TEST_CASE("a statement that is prepared as a reload ends shares no entry with those from before it") {
  for (const std::size_t pool_size : {0, 2}) {
    World world({Engine::postgres, pool_size});
    const auto execute = [](Client& client) {
      client.ask_prepared(read_row(0));
      client.settle();
      CHECK(client.take_answer());
    };
    Client earlier(world);
    Client later(world);
    later.run(read_row(1));
    execute(earlier);
    invalidation::Hold reload(world.versions, invalidation::redefinition_tags("shop", "item"));
    world.catalog.on_await = [&] {
      world.change_schema([](catalog::Schema& schema) {
        auto& item = schema.relations.at("item").front();
        auto wider = std::make_shared<catalog::Relation>(*item);
        wider->columns.push_back({.name = "colour", .type = "text"});
        item = wider;
      });
      const invalidation::Hold ended = std::move(reload);
    };
    execute(later);
    REQUIRE_FALSE(world.catalog.on_await);
    execute(later);
    const std::size_t before = world.reads_run();
    execute(earlier);
    CHECK(world.reads_run() == before + 1);
  }
}

TEST_CASE("a read whose view is replaced while it waits for a lock counts as a write of any row") {
  for (const Setup& setup : every_setup(2)) {
    INFO(describe(setup));
    World world(setup);
    world.change_schema([](catalog::Schema& schema) {
      catalog::add(schema.relations,
                   std::make_shared<const catalog::Relation>(catalog::Relation{
                       .name = {"shop", "shown"}, .kind = catalog::RelationKind::view, .view_body = "SELECT 1"}));
    });
    Client reader(world);
    Client other(world);
    reader.run(read_row(0));
    Trio::send(reader, "SELECT * FROM shown");
    world.versions.touch(std::array{invalidation::definition_tag("shown")});
    reader.settle();
    other.run(read_row(0));
    CHECK(world.reads_run() == 2);
  }
}

TEST_CASE("a client that sends nonsense, or half a message, is told so") {
  in_every_setup([](Trio& trio) {
    const std::string read = trio.first.driver->query(read_row(0));
    trio.first.send(std::string("\1\0\0\0\x7f", 5));
    trio.second.send(read.substr(0, 9));
    trio.second.end_input();
    trio.third.send(read.substr(0, 9));
    trio.world.worker.now += 61s;
    trio.third.tick();
    CHECK(trio.first.take_output().find("unknown") != std::string::npos);
    CHECK(trio.second.take_output().find("in the middle of a message") != std::string::npos);
    CHECK(trio.third.take_output().find("did not arrive") != std::string::npos);
  });
}

}  // namespace

}  // namespace cistern::model
