#include <doctest/doctest.h>

#include "admin/console.hpp"
#include "admin/dialect.hpp"
#include "admin/proxy_view.hpp"

namespace cistern::admin {
namespace {

using Strings = std::vector<std::string>;

TEST_CASE("statements end only at a semicolon outside strings and comments") {
  CHECK(split_statements("a ';' /* ; */ b;; -- ;\n c") == std::vector<std::string_view>{"a ';' /* ; */ b", "c"});
  CHECK(unquote(string_literal("it's")) == "it's");
}

TEST_CASE("a command's syntax gives its arguments") {
  const auto match = [](std::string_view text) {
    return match_syntax("FLUSH [TABLE name] [FOR rest...]", split_words(text), std::vector<Cell>{"given"});
  };
  CHECK(match("flush") == Strings{"", ""});
  CHECK(match("FLUSH TABLE shop.orders FOR a  b") == Strings{"shop.orders", "a  b"});
  CHECK(match("FLUSH TABLE 'a b'") == Strings{"a b", ""});
  CHECK(match("FLUSH TABLE $1") == Strings{"given", ""});
  CHECK_FALSE(match("FLUSH TABLE"));
  CHECK_FALSE(match("FLUSH more"));
}

TEST_CASE("drivers' spellings become SQLite's") {
  CHECK(to_sqlite(split_words("SELECT $1::text, @@session.time_zone FROM stats.x WHERE a ILIKE E'b'"), {}) ==
        "SELECT ?1, '+00:00' FROM x WHERE a LIKE 'b'");
  CHECK(answer_driver_query(split_words("SET NAMES utf8"), {}).value().verb == "SET");
  CHECK_THROWS_AS(answer_driver_query(split_words("SET GLOBAL threads = 2"), {}), rules::Mistake);
}

TEST_CASE("a value fits its column, or the error names both") {
  CHECK(convert(std::string("Yes"), Type::boolean) == number(1));
  CHECK(convert(std::string("12"), Type::integer) == number(12));
  CHECK_FALSE(convert(1.5, Type::integer));
  CHECK_THROWS_WITH(fit(std::string("many"), {"size", Type::integer}),
                    doctest::Contains("size: expected a whole number"));
}

struct Consoles {
  Consoles() { add_rules(registry, proxy); }

  static std::string names(Console& console) {
    return to_text(console.execute("SELECT group_concat(name) FROM rules").rows.at(0).at(0));
  }
  static void add(Console& console, const std::string& name) {
    console.execute("INSERT INTO rules (name, ttl) VALUES ($1, '5s')", std::vector<Cell>{name});
  }

  config::Settings settings;
  RuleManager rule_manager{std::nullopt};
  cache::Store store{1, 1};
  ProxyView proxy{settings, rule_manager, store};
  CommandRegistry registry;
  ConsoleState state{registry, rule_manager};
  const Account dba{.name = "dba", .may_write = true};
  const Account viewer{.name = "viewer"};
};

TEST_CASE_FIXTURE(Consoles, "a transaction's rules show to others when it commits") {
  Console writer(state, dba, Engine::mysql);
  Console reader(state, viewer, Engine::mysql);
  writer.execute("BEGIN");
  add(writer, "kept");
  writer.execute("SAVEPOINT a");
  add(writer, "undone");
  writer.execute("ROLLBACK TO SAVEPOINT a");
  CHECK(names(reader).empty());
  writer.execute("COMMIT");
  CHECK(names(reader) == "kept");
  CHECK_THROWS_AS(add(reader, "forbidden"), Refusal);
}

TEST_CASE_FIXTURE(Consoles, "a dump turns autocommit off, and back to what it was") {
  Console console(state, dba, Engine::mysql);
  for (const bool before : {true, false}) {
    console.execute(before ? "SET autocommit=ON" : "SET @@session.autocommit = 0");
    console.execute("SET @OLD_AUTOCOMMIT=@@AUTOCOMMIT, @@AUTOCOMMIT=0");
    CHECK_FALSE(console.autocommit());
    console.execute("SET AUTOCOMMIT=@OLD_AUTOCOMMIT");
    CHECK(console.autocommit() == before);
  }
  CHECK_THROWS_AS(console.execute("SET autocommit = @unknown"), rules::Mistake);
}

TEST_CASE_FIXTURE(Consoles, "an error spoils a transaction on PostgreSQL's wire alone") {
  for (const Engine wire : {Engine::postgres, Engine::mysql}) {
    Console console(state, dba, wire);
    console.execute("BEGIN");
    add(console, "first");
    CHECK_THROWS_AS(console.execute("UPDATE rules SET ttl = 'soon'"), rules::Mistake);
    console.spoil();
    console.execute("COMMIT");
    CHECK(names(console).empty() == (wire == Engine::postgres));
  }
}

}  // namespace

}  // namespace cistern::admin
