#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "rules/merge.hpp"
#include "rules/rewrite.hpp"
#include "rules/rule_file.hpp"

namespace cistern::rules {
namespace {

RuleSet named(std::string_view letters) {
  std::vector<Rule> rules;
  for (const char letter : letters) rules.push_back({.name = std::string(1, letter)});
  return RuleSet(rules);
}

}  // namespace

TEST_CASE("a merge keeps both sides' additions, removals and moves") {
  CHECK(merge(named("abc"), named("xabc"), named("abcy")) == named("xabcy"));
  CHECK(merge(named("abc"), named("ac"), named("cab")) == named("ca"));
  CHECK_THROWS_AS(merge(named("abc"), named("bac"), named("acb")), Conflict);
  CHECK_THROWS_AS(merge(named("a"), named(""), RuleSet({{.name = "a", .cache = false}})), Conflict);
}

TEST_CASE("any series of edits reads back and keeps every comment") {
  const std::vector<std::string> starts{
      "\xEF\xBB\xBF# 1\r\nversion = 1 # 2\r\n[[rule]] # 3\r\nname = 'a' # 4\r\ntables = [ # 5\r\n 'x', # 6\r\n]\r\n# 7",
      "# 1\n\n# 2\n[[rule]]\n  name = \"a\"\n  pattern = '''\n# not one\n''' # 3\n# 4\n[[rule]] # 5\nname='é' # 6\n# "
      "7\n",
      "# 1\nrule = [ # 2\n  {name = 'a'}, # 3\n  # 4\n  {name = 'b'} # 5\n] # 6\n# 7\n"};
  std::mt19937 random(1);
  for (std::string text : starts) {
    for (int step = 0; step < 60; ++step) {
      std::vector<Rule> rules = parse_rules(text, "rules").rules();
      std::ranges::shuffle(rules, random);
      if (random() % 2 == 0 && !rules.empty()) rules.pop_back();
      if (random() % 2 == 0 || rules.empty()) rules.push_back({.name = "n\"'\n#" + std::to_string(step)});
      rules.front().tables.assign(random() % 3, "t");
      rules.front().ttl = std::chrono::seconds(1 + (random() % 100));
      rules.back().pattern = random() % 2 == 0 ? std::optional<std::string>("\\d'") : std::nullopt;
      const RuleSet wanted(rules, random() % 2 == 0);
      CAPTURE(text);
      text = rewrite_rules(text, wanted);
      REQUIRE(parse_rules(text, "rules") == wanted);
      for (int comment = 1; comment <= 7; ++comment) REQUIRE(text.find("# " + std::to_string(comment)) != text.npos);
    }
  }
}

}  // namespace cistern::rules
