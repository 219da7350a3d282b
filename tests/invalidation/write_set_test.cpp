#include <doctest/doctest.h>

#include <array>

#include "invalidation/row_change.hpp"
#include "invalidation/write_set.hpp"

namespace cistern::invalidation {
namespace {

const TableId item = table_id("", "shop", "item");

TEST_CASE("a value or a column never shares its slot with a table or a definition") {
  for (int n = 0; n < 1000; ++n) {
    const std::string name = std::to_string(n);
    const auto hashed = static_cast<std::uint64_t>(key_value(name));
    REQUIRE(is_value_tag(value_tag(hashed)));
    REQUIRE((is_finer_than_table(column_tag(hashed)) && !is_value_tag(column_tag(hashed))));
    for (const Tag tag :
         {definition_tag(name), rule_tag(name), digest_tag(n), database_tag(name), any_row_tag(TableId{hashed})})
      REQUIRE((!is_finer_than_table(tag) && tag > outdated));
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
