#include "rules/rule_file.hpp"

#include <doctest/doctest.h>

#include "tests/rules/refusal.hpp"

namespace cistern::rules {
namespace {

using namespace std::literals;

void check_file(std::string_view text, std::string_view expected) {
  check_refusal([&] { parse_rules(text, "r.toml"); }, expected);
}

// `line` becomes line 5, in the second rule.
void check_line(const std::string& line, std::string_view expected) {
  const std::string text = "[[rule]]\nname = 'a'\n[[rule]]\nname = 'b'\n" + line + "\n";
  CHECK(check_refusal([&] { parse_rules(text, "r.toml"); }, expected).starts_with("r.toml:5: "));
}

std::string decide(const RuleSet& set, const std::string& table, std::string_view user = "web",
                   std::string_view text = "") {
  const std::optional<Rule> rule = set.match({.digest_text = text, .tables = {&table, 1}, .user = user});
  return rule ? rule->name : "none";
}

}  // namespace

TEST_CASE("a rule needs only its name") {
  CHECK(parse_rules("[[rule]]\nname = 'a'", "r.toml").rules() == std::vector{Rule{.name = "a", .ttl = 1min}});
  CHECK(parse_rules("# Nothing yet.\n", "r.toml").rules().empty());
}

TEST_CASE("a routine's tables can be declared") {
  const RuleSet set =
      parse_rules("[[routine]]\nname = 'audit.log'\nwrites = 'audit.entry'\nreads = ['a', 'b']", "r.toml");
  CHECK(
      std::ranges::equal(set.routines(), std::vector<RoutineDeclaration>{{"audit.log", {"a", "b"}, {"audit.entry"}}}));
  check_file("[[routine]]\nwrites = 'a'", "name");
  check_file("[[routine]]\nname = 'f'\nwrite = 'a'", "write");
}

TEST_CASE("a file from Windows reads like a clean one") {
  const RuleSet set = parse_rules("\xef\xbb\xbf[[rule]]\r\nname = 'é'\r\ntables = 'orders'\r\nttl = '10 s'", "r.toml");
  CHECK(set.rules() == std::vector{Rule{.name = "é", .tables = {"orders"}, .ttl = 10s}});
  check_file("\xff\xfe[\0[\0"sv, "UTF-16");
  check_file("[[rule]]\rname = 'a'\r", "LF or CRLF");
  check_line("ttl\u00a0= '1m'", "no-break space");
  check_line("user = 'caf\xe9'", "save the file as UTF-8");
}

TEST_CASE("a mistake in a rule names its line and its cure") {
  check_line("tll = '1m'", R"(unknown key "tll"; did you mean "ttl"?)");
  check_line("Cache-Empty = true", R"(did you mean "cache_empty"?)");
  check_line("lifetime = '1m'", "the choices are name, enabled");
  check_line("ttl = 60", R"(as in ttl = "30s")");
  check_line("ttl = '60'", "a number and a unit");
  check_line("ttl = 10m", "straight quotes");
  check_line("ttl = '0s'", "set cache = false");
  check_line("cache = 'false'", "true or false without quotes");
  check_line("tables = ['a', 1]", "a list of quoted names");
  check_line("tables = []", "the list is empty");
  check_line("user = ['a', 'b']", "one value in quotes");
  check_line("digest = 'abc'", "16 hex digits");
  check_line("pattern = 'count(*'", "put a backslash");
  check_line(R"(pattern = "\d+")", "single quotes");
  check_line(R"(pattern = "orders\b")", "single quotes");
  check_line("name = 'c'", "give each key once");
}

TEST_CASE("a mistake in the file's shape names its line and its cure") {
  check_file("\n[[rule]]\nttl = '1m'", "r.toml:2: rule 1: name: every rule needs one");
  check_file("[[rule]]\nname = 'a'\n[[rule]]\nname = 'a'", R"(r.toml:4: rule "a": name: an earlier rule)");
  check_file("\n[rule]\nname = 'a'", "r.toml:2: start each rule with a line [[rule]]");
  check_file("rule = 'a'", "r.toml:1: start each rule with a line [[rule]]");
  check_file("\n[[rules]]\nname = 'a'", R"(r.toml:2: unknown key "rules"; did you mean "rule"?)");
  check_file("ttl = '1m'", "r.toml:1: ttl belongs to a rule");
}

TEST_CASE("a newer version is refused before anything else") {
  CHECK(parse_rules("version = 1", "r.toml").rules().empty());
  check_file("alpha = 1\nversion = 2\n[rule]", "r.toml:2: the file has version 2");
  check_file("version = '1'", "write version = 1");
}

TEST_CASE("a file that cannot be read says why") {
  check_refusal([] { load_rules(RULE_EXAMPLES "/absent.toml"); }, "absent.toml: cannot read it: No such file");
  check_refusal([] { load_rules(RULE_EXAMPLES); }, "Is a directory");
  check_refusal([] { load_rules("/dev/zero"); }, "over the limit");
}

TEST_CASE("the examples do what their comments say") {
  CHECK(decide(load_rules(RULE_EXAMPLES "/everything.toml"), "public.any") == "everything");

  const RuleSet shop = load_rules(RULE_EXAMPLES "/shop.toml");
  CHECK(decide(shop, "public.payments") == "checkout");
  CHECK(decide(shop, "public.stock") == "stock");
  CHECK(decide(shop, "public.products") == "catalog");
  CHECK(decide(shop, "public.reviews") == "everything-else");

  const RuleSet dashboards = load_rules(RULE_EXAMPLES "/dashboards.toml");
  CHECK(decide(dashboards, "public.events", "dashboard", "SELECT COUNT ( * ) FROM events") == "totals");
  CHECK(decide(dashboards, "public.events", "dashboard", "SELECT discount(id) FROM events") == "lookups");
  CHECK(decide(dashboards, "public.events", "web", "SELECT count(*) FROM events") == "none");
}

}  // namespace cistern::rules
