#include <doctest/doctest.h>

#include "tests/session/model.hpp"

namespace cistern::session::model {
namespace {

// Three clients whose state has been read, so that a statement's next step is the statement itself.
struct Trio {
  Trio() {
    for (Link* const link : {&first, &second, &third}) link->run(read_row(2));
    world.reads_run = 0;
  }

  World world;
  Link first{world};
  Link second{world};
  Link third{world};
};

int value_of(Link& link) {
  link.settle();
  return link.take_answer().value().values.at(0);
}

TEST_CASE_FIXTURE(Trio, "concurrent misses cost one query, even if the leader's client has gone") {
  for (Link* const link : {&first, &second, &third}) link->ask(read_row(0));
  first.lose_client();
  first.settle();
  CHECK(value_of(second) == 0);
  CHECK(value_of(third) == 0);
  CHECK(world.reads_run == 1);
}

TEST_CASE_FIXTURE(Trio, "when the leader fails, one waiter leads") {
  for (Link* const link : {&first, &second, &third}) link->ask(read_row(0));
  SUBCASE("by an error") {
    first.fail_next_read();
    first.settle();
  }
  SUBCASE("by losing its server") {
    first.run_server();
    first.lose_server();
  }
  second.wake();
  third.wake();
  CHECK(value_of(second) == 0);
  CHECK(value_of(third) == 0);
  CHECK(world.reads_run == 2);
}

TEST_CASE_FIXTURE(Trio, "a waiter asks for itself at its deadline") {
  first.ask(read_row(0));
  second.ask(read_row(0));
  second.tick();
  CHECK_FALSE(second.run_server());
  world.desk.now += world.backend.fill_wait;
  second.tick();
  CHECK(value_of(second) == 0);
}

TEST_CASE_FIXTURE(Trio, "a waiter can be cancelled, but only with its own key") {
  first.ask(read_row(0));
  second.ask(read_row(0));
  world.backend.waiters.cancel(second.cancel_key() + "x");
  CHECK_FALSE(second.wake());
  world.backend.waiters.cancel(second.cancel_key());
  second.settle();
  CHECK(second.take_answer().value().error.find("57014") != std::string::npos);
}

TEST_CASE_FIXTURE(Trio, "a fill that overlaps a write serves neither later waiters nor later reads") {
  first.ask(read_row(0));
  first.run_server();
  second.run(write_row(0));
  SUBCASE("a waiter") {
    third.ask(read_row(0));
    first.settle();
  }
  SUBCASE("a read") {
    first.settle();
    third.ask(read_row(0));
  }
  CHECK(value_of(third) == 1);
}

TEST_CASE_FIXTURE(Trio, "a write whose connection broke blocks caching until the server has let it go") {
  {
    Link writer(world);
    writer.run(write_row(1));  // Its first statement waits for a probe.
    writer.ask(write_row(0));
    writer.lose_server();
    CHECK(first.run(read_row(0)).values.at(0) == 0);
    writer.run_server();
    CHECK(first.run(read_row(0)).values.at(0) == 1);
  }
  first.run(read_row(0));
  first.run(read_row(0));
  CHECK(world.reads_run == 3);
}

TEST_CASE_FIXTURE(Trio, "a transaction that may hold locks does not wait") {
  second.run("BEGIN");
  second.run(read_row(1));
  first.ask(read_row(0));
  CHECK(second.run(read_row(0)).values.at(0) == 0);
}

TEST_CASE_FIXTURE(Trio, "the ttl counts from the start of the fill") {
  first.ask(read_row(0));
  world.desk.now += std::chrono::seconds(59);
  value_of(first);
  first.run(read_row(0));
  CHECK(world.reads_run == 1);
  world.desk.now += std::chrono::seconds(1);
  first.run(read_row(0));
  CHECK(world.reads_run == 2);
}

}  // namespace
}  // namespace cistern::session::model
