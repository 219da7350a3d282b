#include <doctest/doctest.h>

#include <array>

#include "invalidation/row_change.hpp"
#include "invalidation/write_set.hpp"

namespace cistern::invalidation {
namespace {

const TableId item = table_id("", "shop", "item");

TEST_CASE("a row change marks the values that are known, and the column where they are not") {
  const std::array columns{IndexedColumn{"id", std::vector<std::string>{"1", "2"}}, IndexedColumn{"owner"}};
  for (const RowOperation operation : {RowOperation::insert, RowOperation::update_or_delete}) {
    std::vector<Tag> tags;
    append_row_change_tags(item, operation, columns, tags);
    const Tag unknown = operation == RowOperation::insert ? inserted_tag(item, "owner") : any_value_tag(item, "owner");
    CHECK(tags == std::vector{any_row_tag(item), value_tag(item, "id", "1"), value_tag(item, "id", "2"), unknown});
  }
}

TEST_CASE("a value never shares its slot with a table or a definition") {
  for (int n = 0; n < 1000; ++n) {
    const std::string name = std::to_string(n);
    REQUIRE(is_value_tag(value_tag(item, "id", name)));
    for (const Tag tag :
         {definition_tag(name), rule_tag(name), digest_tag(n), database_tag(name), any_value_tag(item, name)})
      REQUIRE((!is_value_tag(tag) && tag > outdated));
  }
  CHECK(definition_tag("Item") == definition_tag("item"));
}

TEST_CASE("a write set with too many rows marks their tables") {
  WriteSet all;
  for (std::uint32_t row = 0; row <= WriteSet::max_row_tags; ++row) {
    REQUIRE(all.marks().size() == row);
    all.merge({.rows = {Tag{100 + row}}, .tables = {any_row_tag(item)}});
  }
  CHECK(std::ranges::equal(all.marks(), std::array{any_row_tag(item)}));
  all.widen_to_all_rows();
  CHECK(all.marks().front() == all_rows);
}

TEST_CASE("merged schema changes name every object, or stand for anything") {
  WriteSet all{.planned = Stamp{5}};
  all.merge({.planned = Stamp{3}, .change = SchemaChange{.names = {"a"}}});
  all.merge({.change = SchemaChange{.names = {"b"}, .privileges = true}});
  CHECK(all.planned == Stamp{3});
  CHECK(all.change->names == std::vector<std::string>{"a", "b"});
  CHECK((all.change->privileges && !all.change->anything));
  all.merge({.change = SchemaChange{.names = std::vector<std::string>(WriteSet::max_changed_names)}});
  CHECK(all.change->anything);
}

TEST_CASE("a hold that is absorbed keeps its tag until the other is released") {
  Versions versions;
  const std::array tags{any_row_tag(item)};
  const Stamp before = versions.now();
  Hold survivor(versions, tags);
  survivor.absorb(Hold(versions, tags));
  CHECK(versions.is_held(tags[0]));
  survivor.release();
  CHECK_FALSE(versions.unchanged_since(tags, before));
  CHECK(versions.unchanged_since(tags, versions.now()));
}

}  // namespace

}  // namespace cistern::invalidation
