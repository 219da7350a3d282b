#include <doctest/doctest.h>

#include "analysis/old_values.hpp"
#include "tests/analysis/shop.hpp"

namespace cistern::analysis {
namespace {

constexpr std::string_view other_row = "UPDATE item SET qty = 2 WHERE id = 2";
constexpr std::string_view same_row = "UPDATE item SET qty = 2 WHERE id = 1";

TEST_CASE("a key is found wherever it limits the rows that matter") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    const Shop shop(engine);
    for (const std::string read : {
             "SELECT qty FROM item WHERE id = 1 OR id = 3",
             "SELECT qty FROM item WHERE (id, owner) IN ((1, 5), (3, 5))",
             "SELECT (SELECT qty FROM item WHERE id = 1)",
             "WITH w AS (SELECT * FROM item) SELECT qty FROM w WHERE id = 1",
             "SELECT i.qty FROM line l JOIN item i ON i.id = l.id WHERE l.id = 1",
             "SELECT i.qty FROM line l LEFT JOIN item i ON i.id = 1",
             "SELECT i.qty FROM line l JOIN item i USING (id) WHERE l.id = 1",
             "SELECT (SELECT qty FROM item WHERE item.id = l.id) FROM line l WHERE l.id = 1",
             "SELECT n FROM (SELECT id, qty AS n FROM item UNION SELECT id, qty FROM line) s WHERE id = 1",
         }) {
      CAPTURE(read);
      CHECK(shop.evicts(same_row, read));
      CHECK_FALSE(shop.evicts(other_row, read));
    }
    CHECK_FALSE(shop.evicts("DELETE FROM item WHERE id = 2", "SELECT * FROM cheap WHERE id = 1"));
  }
}

TEST_CASE("an equality that leaves other rows a say pins nothing") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    const Shop shop(engine);
    for (const std::string read : {
             "SELECT qty FROM item WHERE id = 1 OR owner = 1",
             "SELECT i.qty FROM item i LEFT JOIN line l ON i.id = 1",
             "SELECT i.qty FROM line l RIGHT JOIN item i ON i.id = l.id AND l.id = 1",
             "SELECT qty FROM (SELECT * FROM item ORDER BY qty LIMIT 1) s WHERE id = 1",
             "SELECT n FROM (SELECT id, sum(qty) OVER () AS n FROM item) s WHERE id = 1",
             "SELECT qty FROM (SELECT owner AS id, qty FROM item) s WHERE id = 1",
             "SELECT qty, (SELECT 1 FROM line WHERE item.id = 1) FROM item",
             "SELECT qty FROM item WHERE EXISTS (SELECT 1 FROM line WHERE id = 1)",
             "SELECT qty FROM item WHERE id = 1 UNION SELECT qty FROM item",
         }) {
      CAPTURE(read);
      CHECK(shop.evicts(other_row, read));
    }
    CHECK(shop.evicts("UPDATE line SET qty = 0 WHERE id = 1", "SELECT total() FROM line WHERE id = 2"));
  }
}

TEST_CASE("an alias that is a string names no column, since one plan serves every value of it") {
  CHECK(Shop(Engine::mysql).evicts(other_row, "SELECT qty FROM (SELECT id AS 'a', qty FROM item) s WHERE a = 1"));
}

TEST_CASE("an update evicts only reads that use a column that it can change") {
  Shop shop;
  shop.add_table("guarded", [](catalog::Relation& table) { table.policies = {"(qty > 0)"}; });
  shop.add_table("doubled", [](catalog::Relation& table) { table.columns[1].generated = true; });
  for (const std::string read : {"SELECT count(*) FROM item", "SELECT owner FROM item WHERE id = 1", "TABLE cheap",
                                 "SELECT owner FROM (SELECT * FROM item) s"}) {
    CAPTURE(read);
    CHECK_FALSE(shop.evicts(same_row, read));
    CHECK(shop.evicts("DELETE FROM item WHERE id = 1", read));
  }
  for (const std::string read :
       {"SELECT i FROM item i", "SELECT count(i.*) FROM item i", "SELECT id FROM item ORDER BY qty",
        "SELECT id FROM item NATURAL JOIN line", "SELECT a FROM item AS i (a, b, c) WHERE c > 0",
        "SELECT id FROM (SELECT DISTINCT * FROM item) s",
        "SELECT id FROM (SELECT id, qty FROM item ORDER BY 2 LIMIT 1) s"}) {
    CAPTURE(read);
    CHECK(shop.evicts(same_row, read));
  }
  CHECK(shop.evicts("UPDATE guarded SET qty = 0", "SELECT id FROM guarded"));
  CHECK(shop.evicts("UPDATE doubled SET qty = 0", "SELECT owner FROM doubled"));
}

TEST_CASE("a column that is only shown matters only in the rows that the result holds") {
  const Shop shop;
  const std::string list = "SELECT id, qty FROM item WHERE owner = 7";
  const Shop::Rows rows{{"1", "10"}};
  CHECK_FALSE(shop.evicts_result(other_row, list, rows));
  CHECK_FALSE(shop.evicts_result("UPDATE item SET qty = 2 WHERE owner = 8", list, rows));
  for (const std::string write :
       {"UPDATE item SET qty = 2 WHERE id = 1", "UPDATE item SET qty = 2", "UPDATE item SET qty = 2 WHERE owner = 7",
        "UPDATE item SET owner = 7 WHERE id = 2", "INSERT INTO item (id, owner) VALUES (2, 7)"}) {
    CAPTURE(write);
    CHECK(shop.evicts_result(write, list, rows));
  }
  for (const std::string read :
       {"SELECT id, qty FROM item ORDER BY qty LIMIT 1", "SELECT id, qty FROM item ORDER BY 2 LIMIT 1",
        "SELECT id, qty AS owner FROM item ORDER BY owner LIMIT 1", "SELECT id, sum(qty) OVER () FROM item LIMIT 1",
        "SELECT owner, qty FROM item"}) {
    CAPTURE(read);
    CHECK(shop.evicts_result(other_row, read, rows));
  }
}

TEST_CASE("a result with many rows depends on its columns, and its tags stay few") {
  Shop::Rows rows;
  for (int id = 10; id < 5000; ++id) rows.push_back({std::to_string(id), "0"});
  CHECK(Shop().tags_of("SELECT id, qty FROM item", rows).size() < 10);
  CHECK(Shop().evicts_result(other_row, "SELECT id, qty FROM item", rows));
  CHECK_FALSE(Shop().evicts_result("UPDATE item SET owner = 1", "SELECT id, qty FROM item", rows));
}

TEST_CASE("a join to a unique key depends on the rows that it found, if none can be missing") {
  const Shop shop;
  const std::string insert = "INSERT INTO orders (qty) VALUES (1)";
  const std::string inner = "SELECT l.owner, o.qty FROM line l JOIN orders o ON o.id = l.owner WHERE ";
  CHECK_FALSE(shop.evicts_result(insert, inner + "l.id = 1", {{"7", "0"}}));
  CHECK(shop.evicts_result("UPDATE orders SET qty = 1 WHERE id = 7", inner + "l.id = 1", {{"7", "0"}}));
  CHECK(shop.evicts_result(insert, inner + "l.id = 1", {}));
  CHECK(shop.evicts_result(insert, inner + "l.id IN (1, 2)", {{"7", "0"}}));
  CHECK(shop.evicts_result(insert, inner + "l.qty > 0", {{"7", "0"}}));

  const std::string left = "SELECT l.owner, o.id FROM line l LEFT JOIN orders o ON o.id = l.owner";
  CHECK_FALSE(shop.evicts_result(insert, left, {{"7", "7"}, {std::nullopt, std::nullopt}}));
  CHECK(shop.evicts_result(insert, left, {{"7", std::nullopt}}));
  CHECK_FALSE(shop.evicts_result("UPDATE orders SET id = 9 WHERE id = 8", left, {{"7", std::nullopt}}));
  CHECK(
      shop.evicts_result("UPDATE orders SET id = 9 WHERE id = 8", left + " WHERE o.id IS NULL", {{"7", std::nullopt}}));
}

TEST_CASE("a composite key meets a write that names any part of it") {
  Shop shop;
  shop.add_table("pair", [](catalog::Relation& table) { table.unique_keys = {{{"id", "owner"}, true}}; });
  const auto evicts = [&](const std::string& condition) {
    return shop.evicts("DELETE FROM pair WHERE " + condition, "SELECT qty FROM pair WHERE owner = 2 AND id = 1");
  };
  for (const char* condition : {"id = 1 AND owner = 2", "id = 1", "owner = 2", "qty = 0"}) CHECK(evicts(condition));
  for (const char* condition : {"id = 1 AND owner = 3", "id = 2", "owner = 1"}) CHECK_FALSE(evicts(condition));
}

TEST_CASE("text is folded only where its collation is known, and only if it is plain") {
  Shop shop(Engine::mysql);
  shop.add_table("word", [](catalog::Relation& table) {
    table.columns[0] = {"id", "char(9)", catalog::ValueKind::folded_text, true};
  });
  const auto evicts = [&](const std::string& value) {
    return shop.evicts("DELETE FROM word WHERE id = " + value, "SELECT qty FROM word WHERE id = 'e'");
  };
  for (const char* value : {"'E'", "'e  '", "'é'", "'e\\0'", "0", "x'65'", "'f' COLLATE utf8mb4_bin"})
    CHECK(evicts(value));
  CHECK_FALSE(evicts("'f'"));
}

TEST_CASE("a cascade deletes only the children of the rows that are listed") {
  const Shop shop;
  CHECK(shop.evicts("DELETE FROM orders WHERE id = 7", "SELECT qty FROM line WHERE owner = 7"));
  CHECK(shop.evicts("DELETE FROM orders WHERE owner = 8", "SELECT qty FROM line WHERE owner = 7"));
  CHECK_FALSE(shop.evicts("DELETE FROM orders WHERE id = 8", "SELECT qty FROM line WHERE owner = 7"));
}

TEST_CASE("an insert's keys are found in the JSON that it takes them from") {
  Shop shop;
  catalog::add(shop.edit().routines, std::make_shared<const catalog::Routine>(catalog::Routine{
                                         {"pg_catalog", "json_to_recordset"}, catalog::Language::compiled}));
  const auto evicts = [&](const std::string& json) {
    return shop.evicts("INSERT INTO item (owner) SELECT body.owner FROM (SELECT '" + json +
                           "' AS data) sent, LATERAL "
                           "(SELECT owner FROM json_to_recordset(sent.data) AS _ (owner int)) body",
                       "SELECT qty FROM item WHERE owner = 7");
  };
  for (const char* json :
       {R"([{"owner": 8}, {"owner": "7"}])", R"([{"owner": 8, "owner": 7}])", R"([{"owner": 7e0}])", "["})
    CHECK(evicts(json));
  CHECK_FALSE(evicts(R"([{"owner": 8, "qty": 7}, {}])"));
}

TEST_CASE("a count of no rows is believed only of a write that runs nothing else") {
  const Shop shop;
  CHECK(shop.plan(same_row).counts_its_changes);
  CHECK(shop.plan("DELETE FROM orders").counts_its_changes);
  for (const char* write : {"UPDATE stock SET qty = 0", "UPDATE item SET qty = hidden()", "TRUNCATE item",
                            "WITH d AS (DELETE FROM line) DELETE FROM item", "DELETE FROM line; DELETE FROM item"}) {
    CAPTURE(write);
    CHECK_FALSE(shop.plan(write).counts_its_changes);
  }
}

TEST_CASE("old values spare the reads of other values, unless the row was not found") {
  const Shop shop;
  const Plan plan = shop.plan(same_row);
  const sql::Scan scan = shop.scanned(same_row);
  const auto query =
      old_values_query(plan, {same_row, scan.literals}, [](auto) { return true; }).value_or(OldValuesQuery());
  const auto evicts = [&](const std::vector<std::string>& row, const std::string& owner) {
    std::vector<invalidation::Tag> marked;
    write_tags(plan, {same_row, scan.literals}, read_old_values(query, {}, row), marked);
    return shop.ends(marked, "SELECT sum(qty) FROM item WHERE owner = " + owner);
  };
  CHECK(evicts({"", "1", "7"}, "7"));
  CHECK_FALSE(evicts({"", "1", "7"}, "8"));
  CHECK(evicts({"", "", ""}, "8"));
  CHECK_FALSE(shop.plan("UPDATE item SET owner = owner + 1 WHERE id = 1").row_keys->old_values);
  Shop versioned(Engine::mysql);
  versioned.add_table("past", [](catalog::Relation& table) { table.keeps_history = true; });
  CHECK_FALSE(versioned.plan("DELETE FROM past WHERE id = 1").row_keys->old_values);
}

}  // namespace
}  // namespace cistern::analysis
