#include "catalog/diff.hpp"

#include <doctest/doctest.h>

#include <set>

#include "schemas.hpp"

namespace cistern::catalog {
namespace {

using Tags = std::set<invalidation::Tag>;

Tags diff(const Schema& before, const Schema& after, std::string_view announced = "") {
  const auto tags = changed_tags(before, after, [&](const Name& name) { return name.name == announced; });
  return {tags.begin(), tags.end()};
}

Tags redefined(std::initializer_list<std::string_view> names, Tags tags = {}) {
  for (const std::string_view name : names)
    std::ranges::copy(invalidation::redefinition_tags("public", name), std::inserter(tags, tags.end()));
  return tags;
}

TEST_CASE("equal schemas differ in nothing, in any order of namesakes") {
  CHECK(diff(schema_of({table("a"), table("a", "other")}), schema_of({table("a", "other"), table("a")})).empty());
}

TEST_CASE("a table that appears, vanishes or changes marks only its own name") {
  Relation granted = table("Changed");
  granted.access = 1;
  CHECK(diff(schema_of({table("kept"), table("gone"), table("Changed")}),
             schema_of({table("kept"), table("new"), granted})) == redefined({"gone", "new", "changed"}));
}

TEST_CASE("a change that belongs to no one object marks every definition") {
  Schema after;
  SUBCASE("what no one object owns") { after.server_wide = 1; }
  SUBCASE("the configuration") { after.settings = 1; }
  SUBCASE("an operator") { after.operators["+"].push_back({"public", {"public", "f"}}); }
  SUBCASE("an event trigger") { after.event_triggers = "f()"; }
  CHECK(diff({}, after) == Tags{invalidation::all_definitions});
}

TEST_CASE("a routine marks every definition only when it is among the built-in ones") {
  CHECK(diff({}, schema_of({}, {{.name = {"public", "upper"}}})) == redefined({"upper"}));
  CHECK(diff({}, schema_of({}, {{.name = {"pg_catalog", "mine"}}})).contains(invalidation::all_definitions));
}

TEST_CASE("a namesake in another schema is left alone") {
  const Tags marked = diff(schema_of({table("a")}), schema_of({table("a"), table("a", "other")}), "a");
  CHECK(marked.contains(invalidation::definition_tag("other", "a")));
  CHECK_FALSE(marked.contains(invalidation::definition_tag("public", "a")));
  CHECK_FALSE(marked.contains(invalidation::definition_tag("a")));
}

TEST_CASE("a new role or schema evicts nothing, while a changed role may change any answer") {
  Schema one;
  one.roles_and_types = {{"ann", 1}};
  Schema two = one;
  two.roles_and_types["bob"] = 1;
  two.namespaces["new"] = {};
  CHECK(diff(one, two) == Tags{invalidation::session_states});
  two.roles_and_types["ann"] = 2;
  CHECK(diff(one, two).contains(invalidation::all_definitions));
}

TEST_CASE("new code on a table marks every row and session, unless the change was announced") {
  Relation wider = table("a");
  SUBCASE("a trigger") { wider.triggers.emplace_back(); }
  SUBCASE("a rule") { wider.rules.emplace_back("CREATE RULE"); }
  SUBCASE("a default") { wider.write_expressions.emplace_back("f()"); }
  SUBCASE("a view's body") { wider.view_body = "SELECT 1"; }
  SUBCASE("anything hidden") { wider.kind = RelationKind::unreadable; }
  CHECK(diff(schema_of({table("a")}), schema_of({wider})) ==
        redefined({"a"}, {invalidation::all_rows, invalidation::all_definitions, invalidation::new_code}));
  CHECK(diff(schema_of({table("a")}), schema_of({wider}), "a") == redefined({"a"}, {invalidation::new_code}));
}

TEST_CASE("an unannounced link marks every row, and every session only if it leads to another trigger") {
  Relation wider = table("a");
  SUBCASE("a cascade") { wider.cascades.push_back({.child = {"public", "b"}}); }
  SUBCASE("a child") { wider.children.push_back({"public", "b"}); }
  SUBCASE("a parent") { wider.parents.push_back({"public", "b"}); }
  Relation linked = table("b");
  CHECK(diff(schema_of({table("a"), linked}), schema_of({wider, linked})) ==
        redefined({"a"}, {invalidation::all_rows, invalidation::new_code}));
  linked.triggers.emplace_back();
  CHECK(diff(schema_of({table("a"), linked}), schema_of({wider, linked})).contains(invalidation::all_definitions));
}

TEST_CASE("creating or dropping a child leaves other tables' rows alone") {
  Relation parent = table("a");
  parent.cascades.push_back({.child = {"public", "b"}});
  const Schema alone = schema_of({table("a")});
  const Schema family = schema_of({parent, table("b")});
  CHECK(diff(alone, family, "b") == redefined({"a", "b"}));
  CHECK(diff(family, alone) == redefined({"a", "b"}));
}

TEST_CASE("a routine replaced unannounced marks every row") {
  const Schema before = schema_of({}, {{.name = {"public", "f"}, .body = "SELECT 1"}});
  const Schema after = schema_of({}, {{.name = {"public", "f"}, .body = "DELETE FROM a"}});
  CHECK(diff(before, after) ==
        redefined({"f"}, {invalidation::all_rows, invalidation::all_definitions, invalidation::new_code}));
  CHECK(diff(before, after, "f") == redefined({"f"}, {invalidation::new_code}));
}

}  // namespace
}  // namespace cistern::catalog
