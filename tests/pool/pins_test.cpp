#include "pool/pins.hpp"

#include <doctest/doctest.h>

#include "tests/analysis/shop.hpp"

namespace cistern::pool {
namespace {

using policy::Verdict;

struct PinnedSession {
  explicit PinnedSession(Engine engine) : shop(engine), pins(engine) {}

  void run(const std::string& text, Verdict verdict = Verdict::succeeded, std::uint32_t results = 0) {
    const analysis::Plan plan = shop.plan(text, context);
    pins.sent(plan.effects, {});
    pins.answered(plan.effects, pins_made_by(plan, verdict, results), verdict);
  }

  analysis::Shop shop;
  analysis::Context context;
  Pins pins;
};

TEST_CASE("each reason in one text is kept, and ends by itself") {
  PinnedSession session(Engine::postgres);
  session.run("LISTEN news; SELECT pg_advisory_lock(1)");
  CHECK(session.pins.doubts() == PinReasons{PinReason::listen, PinReason::named_lock});
  session.pins.asked();
  session.run("UNLISTEN news");
  CHECK(session.pins.expects_release());
  CHECK(session.pins.doubts() == PinReasons{PinReason::listen});
  session.pins.release(PinReasons{PinReason::listen});
  CHECK(session.pins.name() == "named_lock");
}

TEST_CASE("only the statements up to the one that failed can pin") {
  for (const std::uint32_t results : {0U, 1U, 2U}) {
    PinnedSession session(Engine::mysql);
    session.run("DO 1; SELECT CONNECTION_ID(); LOCK TABLES item READ", Verdict::failed, results);
    CHECK(session.pins.has(PinReason::connection_id) == (results >= 1));
    CHECK(session.pins.has(PinReason::table_lock) == (results >= 2));
  }
}

TEST_CASE("MySQL is asked about locks by name, so one whose name is computed lasts") {
  PinnedSession session(Engine::mysql);
  session.run("SELECT GET_LOCK('a', 0), GET_LOCK('b', 0)");
  session.pins.release(HeldObject{PinReason::named_lock, "a"});
  CHECK(session.pins.any());
  session.pins.release(HeldObject{PinReason::named_lock, "b"});
  CHECK_FALSE(session.pins.any());
  session.run("SELECT GET_LOCK(CONCAT('a', 'b'), 0)");
  CHECK(session.pins.any());
  CHECK_FALSE(session.pins.doubts().any());
}

TEST_CASE("a migration's constraints and types are no calls of unknown code") {
  PinnedSession session(Engine::postgres);
  session.context.outdated = true;
  session.run("ALTER TABLE line ADD note varchar(9) CHECK (id > 0), ADD FOREIGN KEY (id) REFERENCES shop.item (id)");
  CHECK_FALSE(session.pins.any());
  session.run("ALTER TABLE line ADD CHECK (key(id))");
  CHECK(session.pins.name() == "unknown_code");
}

TEST_CASE("after a driver's reset the server is asked what unknown code has left") {
  PinnedSession session(Engine::postgres);
  session.run("SELECT hidden()");
  session.pins.release_if_drivers_reset(session.shop.plan("RESET ALL").effects);
  CHECK(session.pins.name() == "unknown_code");
  session.pins.release_if_drivers_reset(
      session.shop.plan("SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL").effects);
  CHECK(session.pins.doubts().has(PinReason::temporary_object));
}

}  // namespace
}  // namespace cistern::pool
