#include <doctest/doctest.h>

#include "tests/analysis/shop.hpp"

namespace cistern::analysis {
namespace {

constexpr std::string_view first = "SELECT qty FROM item WHERE id = 1";

TEST_CASE("a write that may reach the row evicts its read") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    const Shop shop(engine);
    for (const std::string write : {
             "UPDATE item SET qty = 2 WHERE id = 1",
             "UPDATE item SET qty = 2 WHERE id = '1'",
             "UPDATE item SET qty = 2 WHERE id = 01",
             "UPDATE item SET qty = 2 WHERE id = 1.0",
             "UPDATE item SET qty = 2 WHERE id = 2 - 1",
             "UPDATE item SET qty = 2 WHERE id = 2 OR qty = 3",
             "UPDATE item SET qty = 2 WHERE NOT id = 2",
             "UPDATE item SET qty = 2 WHERE qty BETWEEN 0 AND id = 2",
             "UPDATE item SET qty = 2 WHERE owner = 2",
             "UPDATE item SET id = 1 WHERE id = 2",
             "UPDATE item SET id = id - 1 WHERE id = 2",
             "UPDATE cheap SET id = 3 WHERE id = 2",
             "DELETE FROM item WHERE id IN (3, 1)",
             "TRUNCATE item",
             "SELECT hidden()",
         }) {
      CAPTURE(write);
      CHECK(shop.evicts(write, first));
    }
  }
}

TEST_CASE("a write to other rows leaves the read alone") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    const Shop shop(engine);
    for (const std::string write : {
             "UPDATE item SET qty = 2 WHERE id = 2",
             "UPDATE item SET qty = 2 WHERE (item.id = 2) AND qty > 0",
             "UPDATE item SET id = 3 WHERE id = 2",
             "DELETE FROM item WHERE id IN (2, 3)",
             "INSERT INTO item (id, qty) VALUES (2, 1), (3, 1)",
             "INSERT INTO item (qty) VALUES (1)",
             "DELETE FROM line",
             "SAVEPOINT a",
         }) {
      CAPTURE(write);
      CHECK_FALSE(shop.evicts(write, first));
    }
  }
}

TEST_CASE("an upsert evicts only the rows that its key can meet") {
  const Shop postgres;
  const std::string insert = "INSERT INTO item (id, owner) VALUES (2, 7) ";
  CHECK_FALSE(postgres.evicts(insert + "ON CONFLICT (id) DO UPDATE SET qty = item.qty + 1 RETURNING id", first));
  CHECK_FALSE(postgres.evicts(insert + "ON CONFLICT (id, owner) DO UPDATE SET qty = 1 WHERE item.qty > 1", first));
  CHECK(postgres.evicts(insert + "ON CONFLICT (id) DO UPDATE SET qty = 1", "SELECT qty FROM item WHERE id = 2"));
  CHECK(postgres.evicts(insert + "ON CONFLICT (id) DO UPDATE SET qty = 1", "SELECT qty FROM item WHERE owner = 8"));
  for (const std::string clause : {"(owner) DO UPDATE SET qty = 1", "((id % 2)) DO UPDATE SET qty = 1",
                                   "ON CONSTRAINT id DO UPDATE SET qty = 1", "(id) DO UPDATE SET id = 1",
                                   "(id) DO UPDATE SET (qty, id) = (1, 1)", "(id) DO UPDATE SET id = excluded.owner"}) {
    CAPTURE(clause);
    CHECK(postgres.evicts((insert + "ON CONFLICT ").append(clause), first));
  }
  CHECK_FALSE(postgres.evicts(insert + "ON CONFLICT (id) DO UPDATE SET id = excluded.id", first));

  const Shop mysql(Engine::mysql);
  CHECK_FALSE(mysql.evicts(insert + "ON DUPLICATE KEY UPDATE id = VALUES(id), qty = VALUES(qty)", first));
  CHECK(mysql.evicts(insert + "ON DUPLICATE KEY UPDATE id = id - 1", first));
  CHECK(mysql.evicts("INSERT INTO item (id) VALUES (0) ON DUPLICATE KEY UPDATE qty = 1", first));
}

TEST_CASE("a key is found behind a cast and before RETURNING") {
  CHECK_FALSE(Shop().evicts("DELETE FROM item WHERE (id) = CAST(2 AS integer)", first));
  CHECK(Shop().evicts("DELETE FROM item WHERE id = CAST(1.4 AS integer)", first));
  CHECK_FALSE(Shop(Engine::mysql).evicts("DELETE FROM item WHERE id = 2 RETURNING id", first));
  CHECK(Shop(Engine::mysql).evicts("DELETE FROM item WHERE id = 2 AND returning OR 1", first));
}

TEST_CASE("an insert with a generated key evicts only a look-up that lacks a row") {
  const Shop shop;
  CHECK(shop.evicts("INSERT INTO item (qty) VALUES (1)", first, 0));
  CHECK(shop.evicts("INSERT INTO item (qty) VALUES (1)", "SELECT qty FROM item WHERE id IN (1, 2)", 1));
  CHECK(shop.evicts("INSERT INTO item (owner) VALUES (7)", "SELECT qty FROM item WHERE owner = 7"));
  CHECK_FALSE(shop.evicts("INSERT INTO item (owner) VALUES (8)", "SELECT qty FROM item WHERE owner = 7"));
}

TEST_CASE("a table that is read twice is not pinned by one condition") {
  const std::string_view read = "SELECT b.qty FROM item a JOIN item b ON b.owner = a.owner WHERE a.id = 1";
  CHECK(Shop().evicts("UPDATE item SET qty = 2 WHERE id = 2", read));
}

}  // namespace
}  // namespace cistern::analysis
