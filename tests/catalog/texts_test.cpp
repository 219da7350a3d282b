// What the monitor makes of text that servers print.
#include <doctest/doctest.h>

#include "catalog/activity.hpp"
#include "catalog/mysql/bodies.hpp"
#include "catalog/mysql/change_detector.hpp"
#include "catalog/mysql/grants.hpp"
#include "catalog/problem_log.hpp"

namespace cistern::catalog {
namespace {

TEST_CASE("a running statement counts as a write unless it is clearly a read") {
  CHECK(activity_of("/* trace */ -- x\n SELECT a FROM t; ") == Activity::harmless);
  CHECK(activity_of("COPY t TO STDOUT") == Activity::harmless);
  CHECK(activity_of("select f(1)") == Activity::calling);
  CHECK(activity_of("WITH a AS (SELECT 1) TABLE a") == Activity::calling);
  for (const char* text : {"", "COMMIT", "UPDATE t SET a = 1", "CALL p()", "SELECT 1; DELETE FROM t", "/* open",
                           "WITH a AS (DELETE FROM t) SELECT 1", "/*! INSERT t */ SELECT 1", "COPY t FROM STDIN"}) {
    CAPTURE(text);
    CHECK(activity_of(text) == Activity::writing);
  }
}

TEST_CASE("the monitor's rights come from SHOW GRANTS") {
  const mysql::Rights rights({
      "GRANT `ON`@`%` TO `m`@`%`",
      "GRANT SELECT, PROCESS ON *.* TO `m`@`%`",
      "REVOKE SELECT ON `secret`.* FROM `m`@`%`",
      "GRANT ALL PRIVILEGES ON `shop%`.* TO `m`@`%`",
      "GRANT INSERT ON `shop\\_old`.* TO `m`@`%`",
      "GRANT SHOW VIEW, TRIGGER ON `a``b`.* TO `m`@`%`",
      "GRANT TRIGGER ON `one`.`table` TO `m`@`%`",
  });
  CHECK(rights.has_globally("PROCESS"));
  CHECK_FALSE(rights.has_globally("TRIGGER"));
  CHECK(rights.has("SELECT", "any"));
  CHECK_FALSE(rights.has("SELECT", "secret"));
  CHECK(rights.has("TRIGGER", "shopxold"));
  CHECK_FALSE(rights.has("TRIGGER", "shop_old"));
  CHECK(rights.has("SHOW VIEW", "a`b"));
  CHECK_FALSE(rights.has("TRIGGER", "one"));
}

TEST_CASE("a running statement counts as DDL unless it is clearly none") {
  CHECK_FALSE(may_be_ddl("/* app */ (SELECT 1)"));
  CHECK_FALSE(may_be_ddl("update t set a = 1"));
  for (const char* text : {"ALTER VIEW v AS SELECT 1", "CALL p()", "/*! DROP TABLE t */ SELECT 1", "EXECUTE s", ""})
    CHECK_MESSAGE(may_be_ddl(text), text);
}

TEST_CASE("a table's storage id follows its partitions and its encoded name") {
  const auto id_of = [](std::string_view stored, std::uint64_t id, const Name& table) {
    mysql::StorageIds ids;
    ids.add("my@002dshop/item#P#p0", 1);
    ids.add(stored, id);
    return ids.of(table);
  };
  const Name item{"My-Shop", "Item"};
  CHECK(id_of("my@002dshop/item#P#p1", 2, item) != id_of("my@002dshop/item#P#p1", 3, item));
  CHECK(id_of("my@002dshop/line", 2, item) == id_of("my@002dshop/line", 3, item));
  CHECK(id_of("shop/caf@0p", 2, {"shop", "café"}) != id_of("shop/caf@0p", 3, {"shop", "café"}));
}

TEST_CASE("a stored program's body is cut from its CREATE statement") {
  CHECK(mysql::body_within("CREATE FUNCTION `f`() RETURNS int\n    COMMENT 'RETURN 1'\nRETURN 'it''s'", "RETURN 'it's'",
                           "FUNCTION") == "RETURN 'it''s'");
  CHECK(mysql::body_within("CREATE TRIGGER t AFTER UPDATE ON a FOR EACH ROW UPDATE `b` SET c = '\\\\'",
                           "UPDATE `b` SET c = '\\'", "TRIGGER") == "UPDATE `b` SET c = '\\\\'");
  CHECK_FALSE(mysql::body_within("", "RETURN 'a'", "FUNCTION"));
}

TEST_CASE("a name cannot start a new line in the log") { CHECK(one_line("a\nb\x1b[0m\n") == "a b [0m"); }

}  // namespace
}  // namespace cistern::catalog
