#include "rules/rule_set.hpp"

#include <doctest/doctest.h>

#include <thread>

#include "rules/rule_book.hpp"
#include "tests/rules/refusal.hpp"

namespace cistern::rules {
namespace {

const std::vector<std::string> tables{"public.order_totals", "sales.Orders"};
const Subject read{.digest = 7,
                   .digest_text = "select total from order_totals where id = ?",
                   .tables = tables,
                   .user = "web",
                   .database = "shop",
                   .backend = "main"};

bool matches(Rule rule) {
  rule.name = "only";
  return RuleSet({rule}).match(read).has_value();
}

std::vector<Rule> numbered(std::size_t count) {
  std::vector<Rule> rules(count);
  for (std::size_t i = 0; i < count; ++i) rules[i].name = std::to_string(i);
  return rules;
}

}  // namespace

TEST_CASE("the first enabled rule that matches decides") {
  CHECK_FALSE(RuleSet().match(read));
  const RuleSet set({{.name = "off", .enabled = false},
                     {.name = "other", .user = "batch"},
                     {.name = "first", .cache = false},
                     {.name = "second"}});
  CHECK(set.match(read) == set.rules()[2]);
}

TEST_CASE("every matcher that is given must match") {
  const Rule all{
      .digest = 7, .pattern = "total", .tables = {"orders"}, .user = "web", .database = "shop", .backend = "main"};
  CHECK(matches(all));
  Rule rule = all;
  SUBCASE("digest") { rule.digest = 0; }
  SUBCASE("pattern") { rule.pattern = "^total"; }
  SUBCASE("tables") { rule.tables = {"items"}; }
  SUBCASE("user") { rule.user = "Web"; }
  SUBCASE("database") { rule.database = "shop2"; }
  SUBCASE("backend") { rule.backend = "mai"; }
  CHECK_FALSE(matches(rule));
}

TEST_CASE("a table is named with or without its schema, in any letter case") {
  CHECK(matches({.tables = {"items", "orders"}}));
  CHECK(matches({.tables = {"SALES.orders"}}));
  for (const char* name : {"public.orders", "totals", "order", "sales"}) CHECK_FALSE(matches({.tables = {name}}));
}

TEST_CASE("a pattern is searched for, and ignores letter case unless told otherwise") {
  CHECK(matches({.pattern = R"(FROM order_\w+ WHERE)"}));
  CHECK_FALSE(matches({.pattern = "(?-i)FROM"}));
}

TEST_CASE("a matcher that could never match is refused") {
  for (const char* name : {"", "a, b", "shop.*", "log_%", " orders", "\"Orders\"", "`a`", "a.", ".a", "db.public.a"}) {
    check_refusal([&] { matches({.tables = {name}}); }, "is not one table");
  }
  check_refusal([] { matches({.user = ""}); }, "user: it is empty");
  check_refusal([] { matches({.pattern = "(a{100}){100}"}); }, "RE2 reports");
}

TEST_CASE("names and the number of rules are bounded") {
  CHECK(RuleSet(numbered(max_rules)).rules().size() == max_rules);
  check_refusal([] { return RuleSet(numbered(max_rules + 1)); }, "more than 10000 rules");
  check_refusal([] { return RuleSet({Rule{.name = std::string(257, 'x')}}); }, "256 bytes");
}

TEST_CASE("a book's reader keeps its set after a replacement") {
  RuleBook book;
  CHECK(book.current()->rules().empty());
  book.replace(std::make_shared<const RuleSet>(numbered(2)));
  const auto kept = book.current();
  book.replace(nullptr);
  CHECK(book.generation() == 2);
  CHECK(book.current()->rules().empty());
  CHECK(kept->rules().size() == 2);
}

TEST_CASE("a book's set is never older than a generation read before it") {
  constexpr std::size_t last = 200;
  RuleBook book;
  const std::jthread writer([&] {
    for (std::size_t count = 1; count <= last; ++count) book.replace(std::make_shared<const RuleSet>(numbered(count)));
  });
  int behind = 0;
  for (std::uint64_t generation = 0; generation < last;) {
    generation = book.generation();
    if (book.current()->rules().size() < generation) ++behind;
  }
  CHECK(behind == 0);
}

}  // namespace cistern::rules
