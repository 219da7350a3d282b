#include "catalog/diff.hpp"

#include <doctest/doctest.h>

#include <set>

#include "schemas.hpp"

namespace cistern::catalog {
namespace {

using invalidation::definition_tag;
using Tags = std::set<invalidation::Tag>;

Tags diff(const Schema& before, const Schema& after, std::string_view announced = "") {
  const auto tags = changed_tags(before, after, [&](std::string_view name) { return name == announced; });
  return {tags.begin(), tags.end()};
}

TEST_CASE("equal schemas differ in nothing, in any order of namesakes") {
  CHECK(diff(schema_of({table("a"), table("a", "other")}), schema_of({table("a", "other"), table("a")})).empty());
}

TEST_CASE("a table that appears, vanishes or changes marks only its own name") {
  Relation granted = table("Changed");
  granted.access = 1;
  CHECK(diff(schema_of({table("kept"), table("gone"), table("Changed")}),
             schema_of({table("kept"), table("new"), granted})) ==
        Tags{definition_tag("gone"), definition_tag("new"), definition_tag("changed")});
}

TEST_CASE("a change that belongs to no one object marks every definition") {
  Schema after;
  SUBCASE("roles and types") { after.server_wide = 1; }
  SUBCASE("the configuration") { after.settings = 1; }
  SUBCASE("an operator") { after.indirect_calls.emplace("+", "SELECT f()"); }
  SUBCASE("an event trigger") { after.has_event_triggers = true; }
  CHECK(diff({}, after) == Tags{invalidation::all_definitions});
}

TEST_CASE("a routine marks every definition only when it has a built-in's name") {
  const Routine upper{.name = {"pg_catalog", "upper"}};
  const Schema before = schema_of({}, {upper});
  CHECK(diff(before, schema_of({}, {upper, {.name = {"public", "mine"}}})) == Tags{definition_tag("mine")});
  CHECK(diff(before, schema_of({}, {upper, {.name = {"public", "upper"}}})).contains(invalidation::all_definitions));
}

TEST_CASE("writes that came to reach further mark every row, unless the change was announced") {
  Relation wider = table("a");
  SUBCASE("a trigger") { wider.triggers.emplace_back(); }
  SUBCASE("a rule") { wider.rules.emplace_back("CREATE RULE"); }
  SUBCASE("a cascade") { wider.cascades.push_back({.child = {"public", "b"}}); }
  SUBCASE("a child") { wider.children.push_back({"public", "b"}); }
  SUBCASE("a parent") { wider.parents.push_back({"public", "b"}); }
  SUBCASE("a default") { wider.write_expressions.emplace_back("f()"); }
  SUBCASE("a view's body") { wider.view_body = "SELECT 1"; }
  SUBCASE("anything hidden") { wider.kind = RelationKind::unreadable; }
  CHECK(diff(schema_of({table("a")}), schema_of({wider})) == Tags{definition_tag("a"), invalidation::all_rows});
  CHECK(diff(schema_of({table("a")}), schema_of({wider}), "a") == Tags{definition_tag("a")});
}

TEST_CASE("creating or dropping a child leaves other tables' rows alone") {
  Relation parent = table("a");
  parent.cascades.push_back({.child = {"public", "b"}});
  const Schema alone = schema_of({table("a")});
  const Schema family = schema_of({parent, table("b")});
  CHECK(diff(alone, family, "b") == Tags{definition_tag("a"), definition_tag("b")});
  CHECK(diff(family, alone) == Tags{definition_tag("a"), definition_tag("b")});
}

TEST_CASE("a routine replaced unannounced marks every row") {
  const Schema before = schema_of({}, {{.name = {"public", "f"}, .body = "SELECT 1"}});
  const Schema after = schema_of({}, {{.name = {"public", "f"}, .body = "DELETE FROM a"}});
  CHECK(diff(before, after) == Tags{definition_tag("f"), invalidation::all_rows});
  CHECK(diff(before, after, "f") == Tags{definition_tag("f")});
}

}  // namespace
}  // namespace cistern::catalog
