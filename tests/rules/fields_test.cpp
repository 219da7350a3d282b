#include "rules/fields.hpp"

#include <doctest/doctest.h>

#include "rules/rule_file.hpp"

namespace cistern::rules {
namespace {

Rule rule_from_examples() {
  std::string text = "[[rule]]\n";
  for (const Field& each : fields()) text.append(each.key).append(" = ").append(each.example).append("\n");
  return parse_rules(text, "examples").rules().at(0);
}

}  // namespace

TEST_CASE("each key sets its own member") {
  CHECK(rule_from_examples() == Rule{.name = "products",
                                     .digest = 0x3f2a9c0e5b7d1a46,
                                     .pattern = R"(from products\b)",
                                     .text_pattern = R"(/\* report \*/)",
                                     .negate = true,
                                     .tables = {"orders", "shop.items"},
                                     .user = "web",
                                     .database = "shop",
                                     .backend = "main",
                                     .enabled = false,
                                     .cache = false,
                                     .cache_empty = false,
                                     .invalidate = false,
                                     .allow_volatile = true,
                                     .allow_repeatable_read = true,
                                     .ttl = std::chrono::seconds(30),
                                     .verify = 0.01,
                                     .stale_while_revalidate = std::chrono::minutes(1),
                                     .stale_if_error = std::chrono::hours(1),
                                     .refresh = true,
                                     .pin = true,
                                     .warm = {"SELECT name, price FROM products"},
                                     .to_replica = true,
                                     .comment = "for the front page",
                                     .rule_id = 10,
                                     .apply = false,
                                     .inherit = {"ttl"},
                                     .destination_hostgroup = 1,
                                     .multiplex = 1,
                                     .log = 1});
  Rule rule;
  field("cache_empty").set(rule, false);
  field("allow_volatile").set(rule, true);
  CHECK(rule == Rule{.cache_empty = false, .allow_volatile = true});
}

TEST_CASE("a rule can be copied and reset through its fields") {
  const Rule full = rule_from_examples();
  Rule copy;
  for (const Field& each : fields()) each.set(copy, each.get(full));
  CHECK(copy == full);
  for (const Field& each : fields()) each.set(copy, Value());
  CHECK(copy == Rule());
  for (const Field& each : fields()) each.set(copy, each.get(Rule()));
  CHECK(copy == Rule());
}

}  // namespace cistern::rules
