#include <doctest/doctest.h>

#include "tests/model/world.hpp"

namespace cistern::model {
namespace {

using namespace std::chrono_literals;
using policy::Notice;

// A fleet that answers when the test says so.
class ScriptedFleet final : public policy::Fleet {
 public:
  using Fleet::advance;
  using Fleet::Fleet;

  struct Lock final : policy::FillLock {
    explicit Lock(cache::EntryPtr& target) : shared(target) {}
    void settle(cache::EntryPtr entry, policy::Position /*known*/) override { shared = std::move(entry); }
    cache::EntryPtr& shared;
  };
  struct Held final : policy::Intent {
    explicit Held(int& count) : intents(++count) {}
    ~Held() override { --intents; }
    int& intents;
  };
  struct Leased final : policy::LeaseUse {
    explicit Leased(ScriptedFleet& of) : fleet(of) { ++fleet.leases; }
    ~Leased() override { --fleet.leases; }
    bool await_grant(Done done) override {
      if (fleet.delays_leases) fleet.answer = std::move(done);
      return fleet.delays_leases;
    }
    ScriptedFleet& fleet;
  };

  std::unique_ptr<policy::LeaseUse> lease(std::vector<invalidation::Tag> tags) override {
    leased = std::move(tags);
    return std::make_unique<Leased>(*this);
  }
  [[nodiscard]] bool is_well() const override { return true; }
  [[nodiscard]] const std::string& member_name() const override { return name; }
  [[nodiscard]] std::vector<policy::SilentMember> silent_members() const override { return {}; }
  void on_silence(Done /*listener*/) override {}
  void report_dead(policy::SilentMember /*member*/) override {}
  bool await_current(cache::Instant /*arrival*/, Done done) override {
    answer = std::move(done);
    return true;
  }
  [[nodiscard]] policy::Position position() const override { return {}; }
  void announce(Notice notice) override { announced.push_back(std::move(notice)); }
  void distrust_shared(const std::vector<invalidation::Tag>& /*tags*/) override {}
  void announce_followed(const std::string& /*database*/, cache::Instant /*as_of*/) override {}
  void announce_no_feed(const std::string& /*database*/) override {}
  std::unique_ptr<policy::Intent> intend(Notice /*notice*/, Done done) override {
    answer = std::move(done);
    return std::make_unique<Held>(intents);
  }
  void fetch(const std::shared_ptr<policy::Fetch>& wanted, Done done) override {
    asked = wanted;
    answer = std::move(done);
  }

  Done answer;
  std::shared_ptr<policy::Fetch> asked;
  cache::EntryPtr shared;
  std::vector<Notice> announced;
  int intents = 0;
  int leases = 0;
  bool delays_leases = false;
  std::vector<invalidation::Tag> leased;
  std::string name;
};

struct Member {
  explicit Member(const Setup& setup, std::chrono::milliseconds lag = 100ms) : fleet(lag), world(setup) {
    world.backend.fleet = &fleet;
    fleet.advance(world.worker.now);
  }

  // Leaves the statement waiting for the fleet.
  void ask(const std::string& sql) {
    client.ask(sql);
    client.settle();
    REQUIRE_FALSE(client.take_answer());
  }
  Answer answer() {
    std::exchange(fleet.answer, {})();
    client.settle();
    return client.take_answer().value();
  }

  ScriptedFleet fleet;
  World world;
  Client client{world};
};

TEST_CASE("one member runs a query, and another takes its entry from the shared cache") {
  for (const Setup& setup : every_setup(2)) {
    INFO(describe(setup));
    Member first(setup);
    first.ask(read_row(0));
    first.fleet.asked->fill_lock = std::make_unique<ScriptedFleet::Lock>(first.fleet.shared);
    first.answer();
    const cache::EntryPtr entry = first.fleet.shared;
    REQUIRE(entry);

    Member second(setup);
    second.ask(read_row(0));
    CHECK(second.fleet.asked->key == entry->key());
    second.fleet.asked->entry =
        cache::Entry::make(entry->key(), entry->reply(), entry->facts(),
                           {second.world.versions.now(), second.world.worker.now}, entry->dependencies());
    CHECK(second.answer().values.at(0) == "0");
    CHECK(second.client.value(read_row(0)) == "0");
    CHECK(second.world.reads_run() == 0);
  }
}

TEST_CASE("a read goes to the database when the shared cache does not answer in time") {
  for (const Setup& setup : every_setup(2)) {
    Member member(setup);
    member.ask(read_row(0));
    member.world.worker.now += member.world.backend.fill_wait;
    member.fleet.advance(member.world.worker.now);
    member.client.tick();
    member.client.settle();
    CHECK(member.client.take_answer().value().values.at(0) == "0");
  }
}

TEST_CASE("a write waits for its lease, which lasts until its commit has been announced") {
  for (const Setup& setup : every_setup(2)) {
    INFO(describe(setup));
    Member member(setup);
    member.client.run("BEGIN");
    member.fleet.delays_leases = true;
    member.ask(write_row(0));
    CHECK(member.world.database.runs("UPDATE") == 0);
    CHECK_FALSE(member.fleet.leased.empty());
    member.fleet.delays_leases = false;
    member.answer();
    CHECK(member.fleet.leases == 1);
    member.client.run("COMMIT");
    CHECK(member.fleet.announced.size() == 1);
    CHECK(member.fleet.leases == 0);
  }
}

TEST_CASE("a member serves no hit until it has heard of the others' writes") {
  for (const bool catches_up : {true, false}) {
    Member member({});
    member.ask(read_row(0));
    member.answer();
    member.world.worker.now += 101ms;
    member.ask(read_row(0));
    if (catches_up) member.fleet.advance(member.world.worker.now);
    member.answer();
    CHECK(member.world.reads_run() == (catches_up ? 1 : 2));
  }
}

TEST_CASE("in a strict fleet a commit is sent only when the others hold its tags, and is announced") {
  for (const Setup& setup : every_setup(2)) {
    INFO(describe(setup));
    Member member(setup, 0ms);
    member.client.run("BEGIN");
    member.client.run(write_row(0));
    member.ask("COMMIT");
    CHECK(member.world.database.runs("COMMIT") == 0);
    CHECK(member.fleet.intents == 1);
    member.answer();
    CHECK(member.fleet.intents == 0);
    REQUIRE(member.fleet.announced.size() == 1);
    CHECK_FALSE(member.fleet.announced[0].tags.empty());
  }
}

TEST_CASE("a commit whose connection broke is announced with that connection") {
  Member member({});
  member.client.run(write_row(1));
  member.client.ask(write_row(0));
  const std::uint32_t connection = member.client.server().sql.id;
  member.client.lose_server();
  CHECK(member.fleet.announced.back().server_connection == connection);
}

}  // namespace

}  // namespace cistern::model
