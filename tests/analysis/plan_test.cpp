#include <doctest/doctest.h>

#include "tests/analysis/shop.hpp"

namespace cistern::analysis {
namespace {

using Names = std::vector<std::string>;

TEST_CASE("a read bypasses for the reason that applies") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    const Shop shop(engine);
    for (const auto& [text, reason] : std::vector<std::pair<std::string, Reason>>{
             {"SELECT qty FROM item WHERE id = 1", Reason::none},
             {"WITH c AS (SELECT id FROM cheap) SELECT total() FROM c", Reason::none},
             {"SELECT 1", Reason::no_table},
             {"SELECT qty FROM nowhere", Reason::unknown_relation},
             {"SELECT qty FROM item FOR UPDATE", Reason::locking_read},
             {"SELECT CURRENT_TIMESTAMP FROM item", Reason::volatile_value},
             {"SELECT id FROM recent", Reason::volatile_value},
             {"SELECT hidden() FROM item", Reason::opaque_routine},
             {"SELECT id FROM item; SELECT id FROM item", Reason::several_statements},
             {"SELECT id FROM item WHERE qty = 'open", Reason::not_understood},
             {"DELETE FROM item", Reason::not_a_read},
         }) {
      const std::string statement = text;
      CAPTURE(statement);
      CHECK(explain(shop.plan(text).bypass).name == explain(reason).name);
    }
  }
}

TEST_CASE("tables are found through views, routines, cascades and triggers") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    const Shop shop(engine);
    CHECK(shop.plan("SELECT id FROM cheap").tables == Names{"shop.cheap", "shop.item"});
    CHECK(shop.plan("SELECT total()").tables == Names{"shop.line"});
    CHECK(shop.plan("DELETE FROM orders").tables == Names{"shop.line", "shop.orders"});
    CHECK(shop.plan("UPDATE stock SET qty = 1").tables == Names{"shop.history", "shop.stock"});
    CHECK(shop.plan("DELETE FROM stock").tables == Names{"shop.stock"});
  }
}

TEST_CASE("a digest keeps no value, comment, spacing or letter case") {
  const Shop shop;
  const Plan plan = shop.plan("SELECT qty FROM item /* secret */ WHERE id IN (1, 2) AND qty = 'secret'");
  CHECK(plan.digest_text == "SELECT qty FROM item WHERE id IN (...) AND qty = ?");
  CHECK(plan.digest == shop.plan("select qty from item where id in ($1)  and qty=$2;").digest);
}

TEST_CASE("what cannot follow a client to another connection is named") {
  const Shop postgres;
  const Shop mysql(Engine::mysql);
  CHECK(postgres.plan("LISTEN news").effects.pins == PinReasons{PinReason::listen});
  CHECK(postgres.plan("CREATE TEMP TABLE t (a int)").effects.pins == PinReasons{PinReason::temporary_object});
  CHECK(postgres.plan("DECLARE c CURSOR WITH HOLD FOR TABLE item").effects.pins == PinReasons{PinReason::held_cursor});
  CHECK(postgres.plan("SET app.tenant = '7'").effects.sets == Names{"app.tenant"});
  CHECK(mysql.plan("SET @A = 1, @`b` = @c := 2").effects.assigns == Names{"@a", "@b", "@c"});
  CHECK(mysql.plan("SELECT GET_LOCK('a', 0)").effects.pins == PinReasons{PinReason::named_lock});
  CHECK(mysql.plan("SET time_zone = '+01:00'").effects.pins == PinReasons());
  CHECK(mysql.plan("ALTER TABLE item ADD n int DEFAULT NEXTVAL(s)").effects.pins == PinReasons{PinReason::other});
  CHECK(mysql.plan("ALTER TABLE item ADD n int DEFAULT NEXT VALUE FOR s").effects.pins == PinReasons{PinReason::other});
  CHECK(mysql.plan("LOAD DATA INFILE 'f' INTO TABLE item SET qty = LAST_INSERT_ID()").effects.reads_last_id);
}

TEST_CASE("nesting past the limit is not understood, and needs no deep stack") {
  const auto nested = [](std::size_t depth) {
    return Shop().plan("SELECT " + std::string(depth, '(') + "qty" + std::string(depth, ')') + " FROM item");
  };
  CHECK(nested(50).tables == Names{"shop.item"});
  CHECK(nested(100'000).bypass == Reason::not_understood);
}

TEST_CASE("a long list hides no call, and a long write still marks only its table") {
  std::string rows = "INSERT INTO item VALUES (0, 0, 0)";
  for (int row = 1; row < 20'000; ++row) rows += ", (" + std::to_string(row) + ", 1, 2)";
  const Shop shop;
  CHECK(shop.plan(rows).written_tables == Names{"shop.item"});
  CHECK(shop.evicts(rows, "SELECT qty FROM item WHERE id = 19999", 0));
  CHECK_FALSE(shop.evicts(rows, "SELECT qty FROM line"));
  CHECK(shop.evicts(rows + ", (1, 1, hidden())", "SELECT qty FROM line"));
}

}  // namespace
}  // namespace cistern::analysis
