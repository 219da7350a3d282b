// Code that a statement runs without showing it.
#include <doctest/doctest.h>

#include "tests/analysis/shop.hpp"

namespace cistern::analysis {
namespace {

using Names = std::vector<std::string>;

bool may_write_anywhere(const Plan& plan) { return plan.table_writes == std::vector{invalidation::all_rows}; }

Plan plan_of_call(Engine engine, const std::string& body) {
  Shop shop(engine);
  shop.add_routine("f", body);
  return shop.plan("SELECT f() FROM item");
}

TEST_CASE("a common table hides a table only in its own statement") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    const Plan plan = plan_of_call(engine,
                                   "BEGIN INSERT INTO history WITH line AS (SELECT 1) SELECT * FROM line; "
                                   "UPDATE line SET qty = 0; RETURN 1; END");
    CHECK(plan.written_tables == Names{"shop.history", "shop.line"});
  }
  const Shop shop;
  CHECK(shop.plan("WITH line AS (SELECT 1) SELECT * FROM item, line").tables == Names{"shop.item"});
  CHECK(shop.plan("WITH line AS (TABLE line) TABLE line").tables == Names{"shop.line"});
  CHECK(shop.plan("SELECT (WITH line AS (SELECT 1) TABLE line) FROM line").tables == Names{"shop.line"});
}

TEST_CASE("a command in a routine keeps its caller out of the cache") {
  for (const char* command :
       {"RETURN QUERY SHOW app.tenant", "RETURN QUERY EXPLAIN SELECT 1", "NOTIFY news", "LOCK item",
        "SET app.tenant = 1", "EXECUTE query", "OPEN c FOR SELECT 1", "FROBNICATE"}) {
    CAPTURE(command);
    CHECK(plan_of_call(Engine::postgres, std::string("BEGIN ") + command + "; END").bypass != Reason::none);
  }
  CHECK(plan_of_call(Engine::postgres, "DECLARE n int; BEGIN n := 1; RETURN n; END").bypass == Reason::none);
}

TEST_CASE("a body that cannot be parsed may do anything") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    const Plan plan = plan_of_call(engine, "BEGIN SELECT FROM FROM; END");
    CHECK(plan.bypass == Reason::opaque_routine);
    CHECK(may_write_anywhere(plan));
  }
}

TEST_CASE("a domain's checks and an operator's function are followed") {
  Shop shop;
  catalog::add(shop.edit().types, std::make_shared<const catalog::Type>(catalog::Type{
                                      .name = {"shop", "Mine"},
                                      .is_domain = true,
                                      .parts = {"int4"},
                                      .checks = {"VALUE < shop.total() AND current_setting('app.tenant') <> ''"}}));
  shop.edit().operators["<->"].push_back({"shop", {"shop", "total"}});
  const Plan cast = shop.plan(R"(SELECT qty::"Mine" FROM item)");
  CHECK(cast.tables == Names{"shop.item", "shop.line"});
  CHECK(cast.settings == Names{"app.tenant"});
  CHECK(shop.plan("SELECT qty <-> 1 FROM item").tables == Names{"shop.item", "shop.line"});
  CHECK(shop.plan("SELECT qty % 2 FROM item").tables == Names{"shop.item"});
}

TEST_CASE("a write through a temporary view reaches its table") {
  const Shop shop;
  CHECK(shop.plan("CREATE TEMP VIEW mine AS SELECT * FROM line").effects.state == StateChange::unknowable);
  const std::vector<TemporaryObject> temporaries{{"mine", TemporaryObject::Kind::view, "SELECT * FROM line"}};
  CHECK(shop.plan("DELETE FROM mine", {.temporaries = temporaries}).written_tables == Names{"shop.line"});
  CHECK(shop.plan("TABLE mine", {.temporaries = temporaries}).bypass == Reason::temporary_table);
  CHECK(may_write_anywhere(shop.plan("DELETE FROM item", {.has_unlisted_temporaries = true})));
}

TEST_CASE("a declaration stands for an opaque routine's body") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    const Shop shop(engine);
    const std::vector<rules::RoutineDeclaration> reads{{.name = "shop.hidden", .reads = {"line"}}};
    const std::vector<rules::RoutineDeclaration> writes{{.name = "hidden", .writes = {"shop.stock"}}};
    const std::vector<rules::RoutineDeclaration> another{{.name = "elsewhere.hidden"}};
    const Plan read = shop.plan("SELECT hidden()", {.declarations = reads});
    CHECK(read.bypass == Reason::none);
    CHECK(read.tables == Names{"shop.line"});
    CHECK(shop.plan("SELECT hidden()", {.declarations = writes}).written_tables == Names{"shop.history", "shop.stock"});
    CHECK(may_write_anywhere(shop.plan("SELECT hidden()", {.declarations = another})));
  }
}

TEST_CASE("a schema change says whether a write may run more after it") {
  const auto adds_code = [](Engine engine, const char* text) {
    return std::ranges::count(Shop(engine).plan(text).redefines, invalidation::new_code) > 0;
  };
  CHECK(adds_code(Engine::postgres, "ALTER TABLE item ADD n serial"));
  CHECK(adds_code(Engine::mysql, "CREATE TRIGGER t AFTER INSERT ON item FOR EACH ROW SET @a = 1"));
  CHECK(adds_code(Engine::mysql, "RENAME TABLE item TO old, line TO item"));
  CHECK(adds_code(Engine::mysql, "ALTER TABLE item ADD n int DEFAULT NEXTVAL(s)"));
  CHECK(adds_code(Engine::mysql, "ALTER TABLE item ADD n int DEFAULT NEXT VALUE FOR s"));
  CHECK(adds_code(Engine::mysql, "ALTER TABLE item ADD n int DEFAULT (NEXT VALUE FOR s)"));
  CHECK_FALSE(adds_code(Engine::mysql, "ALTER TABLE item ADD note varchar(10)"));
  CHECK_FALSE(adds_code(Engine::mysql, "CREATE UNIQUE INDEX i ON item (qty)"));
  CHECK_FALSE(adds_code(Engine::postgres, "CREATE INDEX CONCURRENTLY ON item (qty)"));
}

TEST_CASE("new objects leave other tables alone") {
  const auto leaves_item = [](const Shop& shop, const std::string& text) {
    CAPTURE(text);
    const Plan plan = shop.plan(text);
    const std::vector basis = shop.plan("SELECT qty FROM item").definitions;
    CHECK_FALSE(may_write_anywhere(plan));
    CHECK(std::ranges::find_first_of(plan.redefines, basis) == plan.redefines.end());
  };
  for (const char* text : {"CREATE SCHEMA other", "CREATE ROLE ann", "CREATE TABLE other.item (id int)",
                           "CREATE INDEX ON line (qty)", "CREATE TABLE IF NOT EXISTS fresh (id int)"})
    leaves_item(Shop(), text);
  for (const char* text : {"CREATE DATABASE other", "CREATE USER ann", "CREATE TABLE other.item (id int)"})
    leaves_item(Shop(Engine::mysql), text);
}

TEST_CASE("SET STATEMENT is as cacheable as its query, unless the setting could change what is read") {
  const Shop shop(Engine::mysql);
  CHECK(shop.plan("SET STATEMENT max_statement_time = 5 FOR SELECT qty FROM item").bypass == Reason::none);
  CHECK(shop.plan("SET STATEMENT timestamp = 5 FOR SELECT qty FROM item").bypass == Reason::connection_value);
  CHECK(shop.plan("SET STATEMENT max_statement_time = 5 FOR DELETE FROM item").written_tables == Names{"shop.item"});
}

}  // namespace
}  // namespace cistern::analysis
