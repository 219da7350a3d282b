#include "monitor/server_check.hpp"

#include <doctest/doctest.h>

#include <list>

#include "catalog/failure.hpp"
#include "tests/model/lone_backend.hpp"

namespace cistern::monitor {
namespace {

using namespace std::chrono_literals;
using policy::StopCause;

struct Server {
  std::uint64_t identity = 1;
  bool writable = true;
  bool down = false;
  std::list<Facts> connections;

  void check_up() const {
    if (down) throw catalog::Failure(catalog::Failure::Kind::unreachable, "down");
  }
};

class ScriptedPresence final : public Presence {
 public:
  explicit ScriptedPresence(Server& server)
      : server_(server), own_(server.connections.emplace(server.connections.end())) {}
  ~ScriptedPresence() override { server_.connections.erase(own_); }

  [[nodiscard]] std::uint64_t identity() const override { return server_.identity; }
  [[nodiscard]] bool was_writable() const override { return server_.writable; }
  void state(const std::vector<Fact>& facts) override { own_->insert(facts.begin(), facts.end()); }
  void retract(const std::vector<Fact>& facts) override {
    for (const Fact fact : facts) own_->erase(fact);
  }
  OthersSeen look(const Facts&) override {
    server_.check_up();
    OthersSeen seen{server_.writable};
    for (const Facts& facts : server_.connections) {
      if (&facts != &*own_) seen.others.push_back(facts);
    }
    return seen;
  }

 private:
  Server& server_;
  std::list<Facts>::iterator own_;
};

struct Checker : model::LoneBackend {
  explicit Checker(Server& server, std::string database = "shop") : named(&server), database(std::move(database)) {
    freshness().catalog_until = ServerCheck::Instant::max();
  }

  StopCause check_after(std::chrono::milliseconds pause = check_interval) {
    check.run({{database, catalog.published, true}}, now += pause, false, {});
    return cause();
  }
  [[nodiscard]] StopCause cause() const { return missing_proof(freshness(), backend.promise(), now); }

  Server* named;
  std::string database;
  std::vector<bool> moves;  // For each, whether it ends older connections.
  ServerCheck::Instant now{1h};
  ServerCheck check{backend,
                    [this](const std::stop_token&) {
                      named->check_up();
                      return std::make_unique<ScriptedPresence>(*named);
                    },
                    [this](std::optional<invalidation::Stamp> stamp) { moves.push_back(stamp.has_value()); }};
};

TEST_CASE("hits need a check, and one that is not overdue") {
  Server server;
  Checker own(server);
  CHECK(own.cause() == StopCause::server_unchecked);
  CHECK(own.check_after() == StopCause::none);
  server.down = true;
  CHECK_THROWS_AS(own.check_after(check_interval + catalog::check_grace), catalog::Failure);
  CHECK(own.cause() == StopCause::none);
  own.now += 1ms;
  CHECK(own.cause() == StopCause::server_unconfirmed);

  // Another instance may have come and gone meanwhile.
  const invalidation::Stamp before = own.versions.now();
  server.down = false;
  CHECK(own.check_after() == StopCause::none);
  CHECK_FALSE(own.versions.unchanged_since(own.backend.database_tag("shop"), before));
}

TEST_CASE("an instance in the same database stops hits, and casts doubt when it leaves") {
  Server server;
  Checker own(server);
  Checker elsewhere(server, "blog");
  elsewhere.check_after();
  CHECK(own.check_after() == StopCause::none);
  {
    Checker other(server);
    CHECK(other.check_after() == StopCause::other_instance);
    CHECK(own.check_after() == StopCause::other_instance);
    CHECK(elsewhere.check_after() == StopCause::none);
  }
  CHECK(own.check_after() == StopCause::none);
  CHECK(own.catalog.doubts == 1);
}

TEST_CASE("a feed or the operator's word covers another instance, but no feed is enough for strict") {
  Server server;
  Checker own(server);
  Checker other(server);
  other.check_after();
  REQUIRE(own.check_after() == StopCause::other_instance);
  own.backend.feed = config::FeedMode::automatic;
  CHECK(own.cause() == StopCause::feed_starting);
  own.freshness().followed(own.now);
  CHECK(own.cause() == StopCause::other_instance);
  own.freshness().feed_has_all_tables = true;
  CHECK(own.cause() == StopCause::none);
  own.backend.consistency = config::Consistency::strict;
  CHECK(own.cause() == StopCause::other_instance);
  own.backend.consistency = config::Consistency::ttl;
  CHECK(own.check_after(catalog::max_feed_lag + 1ms) == StopCause::feed_behind);
  own.backend.give_up_feed("shop", own.freshness());
  CHECK(own.cause() == StopCause::none);
}

TEST_CASE("only members of the same fleet hear of each other") {
  const Databases shop = Databases::value_type{"shop"};
  const auto unheard = [&](const Instance& own, const Instance& other) {
    const std::vector<Fact> facts = other.facts();
    return own.has_unheard_writer(own.databases, {Facts(facts.begin(), facts.end())});
  };
  CHECK_FALSE(unheard({"a", 7, shop}, {"b", 7, shop}));
  CHECK(unheard({"a", 7, shop}, {"b", 8, shop}));
  CHECK(unheard({"a", 0, shop}, {"b", 0, shop}));
  CHECK(unheard({"a", 0, shop}, {"b", 0, std::nullopt}));
  CHECK_FALSE(unheard({"a", 0, shop}, {"a", 0, shop}));
}

TEST_CASE("a name that moves is followed, but not back to the old primary") {
  Server old;
  Server fresh{.identity = 2};
  Checker own(old);
  own.check_after();
  old.writable = false;
  own.check_after();
  own.named = &fresh;
  CHECK(own.check_after() == StopCause::none);
  CHECK(own.moves == std::vector{true});
  CHECK(own.freshness().server_identity == 2);
  CHECK(old.connections.empty());

  own.named = &old;
  own.check_after(3s);
  CHECK(own.moves.size() == 1);
  CHECK(own.freshness().server_identity == 2);
}

}  // namespace
}  // namespace cistern::monitor
