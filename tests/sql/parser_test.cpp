#include "sql/parser.hpp"

#include <doctest/doctest.h>

#include <random>

namespace cistern::sql {
namespace {

constexpr Syntax postgres;
constexpr Syntax mysql{Engine::mysql, true, Encoding::utf8, DoubleQuotes::string};

using Texts = std::initializer_list<std::string_view>;

bool parses(std::string_view text, const Syntax& syntax) {
  return parse_script(Tokens(text, syntax), [](Statement&, bool) {});
}

void check_all(Texts texts, const Syntax& syntax, bool expected) {
  for (const std::string_view text : texts) {
    INFO(std::string(text));
    CHECK(parses(text, syntax) == expected);
  }
}

void with_query(std::string_view text, const Syntax& syntax, const std::function<void(Query&)>& check) {
  int count = 0;
  REQUIRE(parse_script(Tokens(text, syntax), [&](Statement& statement, bool) {
    check(std::get<Query>(statement.node));
    ++count;
  }));
  CHECK(count == 1);
}

const Texts postgres_texts{
    "SELECT DISTINCT ON (a) a, count(*) FILTER (WHERE b) OVER (PARTITION BY c ROWS 1 PRECEDING) FROM t ORDER BY 1",
    "WITH RECURSIVE r (n) AS MATERIALIZED (VALUES (1) UNION ALL SELECT n + 1 FROM r) TABLE r FETCH FIRST ROW ONLY",
    "SELECT (t).a[1:2], x::numeric(4, 2)[], interval '1' day, y AT TIME ZONE 'UTC' FROM ONLY t, LATERAL f(t.a) u",
    "INSERT INTO t AS x (a) VALUES ($1) ON CONFLICT (a) DO UPDATE SET (b, c) = (SELECT 1, 2) RETURNING *",
    "MERGE INTO t USING u ON t.a = u.a WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (u.a)",
    "BEGIN ISOLATION LEVEL SERIALIZABLE, READ ONLY; SET LOCAL search_path TO a, \"B\"; ROLLBACK TO s",
    "COPY (SELECT 1) TO STDOUT WITH (FORMAT csv)"};
const Texts mysql_texts{
    "SELECT SQL_CALC_FOUND_ROWS a FROM t USE INDEX (i) STRAIGHT_JOIN u WHERE MATCH (b) AGAINST ('x') LIMIT 1, 2",
    "SELECT GROUP_CONCAT(DISTINCT a ORDER BY b SEPARATOR ','), d + INTERVAL 1 DAY, _utf8mb4'x' FROM `user`",
    "INSERT IGNORE t SET a = ? ON DUPLICATE KEY UPDATE a = VALUES(a)",
    "DELETE t, u FROM t JOIN u USING (a) WHERE t.b <=> @x",
    "SET STATEMENT max_statement_time = 1 FOR SELECT 1",
    "SET NAMES utf8mb4 COLLATE utf8mb4_bin, @@SESSION.sql_mode = CONCAT(@@sql_mode, ',ANSI')",
    "START TRANSACTION WITH CONSISTENT SNAPSHOT"};

TEST_CASE("each dialect's own forms are accepted") {
  check_all(postgres_texts, postgres, true);
  check_all(mysql_texts, mysql, true);
}

TEST_CASE("a text with a token that the grammar does not use is refused") {
  for (const Syntax& syntax : {postgres, mysql}) {
    check_all({"SELECT a FROM t u v", "SELECT a FROM", "SELECT (a", "UPDATE t SET a = 1 2", "SELEC 1", "SELECT 'a",
               "SELECT 1; nonsense", "INSERT INTO t VALUES (1) (2) x"},
              syntax, false);
  }
  check_all({"PREPARE p AS SELECT 1"}, mysql, false);
}

TEST_CASE("names are spelled as the catalog would spell them") {
  with_query(R"(SELECT 1 FROM Shop."My ""T""" AS Alias)", postgres, [](const Query& query) {
    const Source& table = std::get<Select>(query.body).from.at(0);
    CHECK(table.name.qualifier == "shop");
    CHECK(table.name.name == R"(My "T")");
    CHECK(table.alias == "alias");
  });
  with_query("SELECT 1 FROM Shop.`order`", mysql,
             [](const Query& query) { CHECK(std::get<Select>(query.body).from.at(0).name.qualifier == "Shop"); });
}

TEST_CASE("AND binds more tightly than OR") {
  for (const Syntax& syntax : {postgres, mysql}) {
    with_query("SELECT 1 FROM t WHERE a = 1 AND b = 2 OR c = 3", syntax, [](Query& query) {
      const Expression where = std::move(std::get<Select>(query.body).where).value_or(Expression());
      CHECK(where.is(Expression::Kind::operation, "or"));
      CHECK(where.operands.at(0).is(Expression::Kind::operation, "and"));
    });
  }
}

TEST_CASE("routine bodies are parsed in their own languages") {
  const auto is_body = [](std::string_view text, const Syntax& syntax, Body form) {
    return parse_body(Tokens(text, syntax), form).has_value();
  };
  CHECK(
      is_body("<<top>> DECLARE r record; n int := 0; BEGIN FOR r IN SELECT * FROM t LOOP n := n + r.a; END LOOP; "
              "RETURN n; EXCEPTION WHEN others THEN RAISE NOTICE '%', n; END",
              postgres, Body::plpgsql));
  CHECK(
      is_body("BEGIN DECLARE n int DEFAULT 0; DECLARE CONTINUE HANDLER FOR NOT FOUND SET n = 1; "
              "l: WHILE n < 3 DO SET n = n + 1; END WHILE l; RETURN n; END",
              mysql, Body::stored_program));
  CHECK_FALSE(is_body("BEGIN IF a THEN RETURN 1; END", postgres, Body::plpgsql));
}

TEST_CASE("no cut of a statement makes the parser run past its end") {
  std::mt19937 random(1);
  int refused = 0;
  for (const auto& [texts, syntax] : {std::pair(postgres_texts, postgres), std::pair(mysql_texts, mysql)}) {
    for (const std::string_view text : texts) {
      for (int round = 0; round < 100; ++round) {
        std::string cut(text);
        cut.erase(random() % cut.size(), 1 + (random() % 20));
        refused += parses(cut, syntax) ? 0 : 1;
      }
    }
  }
  CHECK(refused > 700);
}

}  // namespace
}  // namespace cistern::sql
