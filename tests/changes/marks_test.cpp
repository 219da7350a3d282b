#include <doctest/doctest.h>

#include "changes/marks.hpp"
#include "tests/analysis/shop.hpp"

namespace cistern::changes {
namespace {

const catalog::Name item{"shop", "item"};

// The log's image of a row with this id, whose owner is 9.
std::function<Value(const catalog::Column&)> image(int id) {
  return [id](const catalog::Column& column) {
    return Value{Value::Kind::known, column.name == "id" ? std::to_string(id) : "9"};
  };
}

Value not_logged(const catalog::Column& /*column*/) { return {}; }

struct Logged {
  [[nodiscard]] bool evicts(std::string_view read) const { return shop.ends(marks.finish(schema).tags, read); }

  analysis::Shop shop;
  std::shared_ptr<const catalog::Schema> schema = std::make_shared<catalog::Schema>(shop.schema());
  Marks marks{schema};
};

TEST_CASE_FIXTURE(Logged, "a logged update evicts its old and its new key, and no other") {
  marks.row(*marks.find(item), {RowChange::Kind::update, image(1), image(2)});
  CHECK(evicts("SELECT qty FROM item WHERE id = 1"));
  CHECK(evicts("SELECT qty FROM item WHERE id = 2"));
  CHECK(evicts("SELECT qty FROM item WHERE owner = 9"));
  CHECK(evicts("SELECT qty FROM item"));
  CHECK_FALSE(evicts("SELECT qty FROM item WHERE id = 3"));
  CHECK_FALSE(evicts("SELECT qty FROM line"));
}

TEST_CASE_FIXTURE(Logged, "it leaves alone the reads of columns that the log shows unchanged") {
  const auto keeps = [](const catalog::Column& column) { return column.name != "qty"; };
  marks.row(*marks.find(item), {RowChange::Kind::update, image(1), image(1), keeps});
  CHECK(evicts("SELECT qty FROM item"));
  CHECK_FALSE(evicts("SELECT owner FROM item"));
}

TEST_CASE_FIXTURE(Logged, "one whose old row is not logged evicts every key") {
  marks.row(*marks.find(item), {RowChange::Kind::update, not_logged, image(2)});
  CHECK(evicts("SELECT qty FROM item WHERE id = 3"));
}

TEST_CASE_FIXTURE(Logged, "a large transaction marks its table") {
  for (int id = 10; !marks.is_coarse(); ++id) marks.row(*marks.find(item), {RowChange::Kind::remove, image(id)});
  CHECK(marks.finish(schema).tags.size() < 20);
  CHECK(evicts("SELECT qty FROM item WHERE id = 3"));
}

TEST_CASE_FIXTURE(Logged, "a cascade that the log leaves out evicts the child") {
  marks.cascade(marks.find({"shop", "orders"})->cascades.at(0));
  CHECK(evicts("SELECT qty FROM line WHERE id = 3"));
  CHECK_FALSE(evicts("SELECT qty FROM item"));
}

TEST_CASE_FIXTURE(Logged, "one that deletes evicts the children of the deleted row") {
  const catalog::Relation& orders = *marks.find({"shop", "orders"});
  marks.cascade_delete(orders.cascades.at(0), orders, image(7));
  CHECK(evicts("SELECT qty FROM line WHERE owner = 7"));
  CHECK(evicts("SELECT qty FROM line WHERE id = 3"));
  CHECK_FALSE(evicts("SELECT qty FROM line WHERE owner = 8"));
}

TEST_CASE_FIXTURE(Logged, "a table that the catalog lacks, or has redefined since, is marked by its name") {
  CHECK(marks.find({"shop", "new"}) == nullptr);
  marks.row(*marks.find(item), {RowChange::Kind::insert, {}, image(1)});
  const auto is_marked = [&](const std::shared_ptr<const catalog::Schema>& now, std::string_view name) {
    return std::ranges::count(marks.finish(now).tags, invalidation::definition_tag("shop", name)) > 0;
  };
  CHECK(is_marked(schema, "new"));
  CHECK_FALSE(is_marked(std::make_shared<catalog::Schema>(*schema), "item"));
  CHECK(is_marked(std::make_shared<catalog::Schema>(catalog::schema_of({catalog::table("item", "shop")})), "item"));
}

TEST_CASE("a partition's row is logged for the partition, and not for its parent") {
  catalog::Relation part = catalog::table("part");
  part.parents.push_back({"public", "whole"});
  Marks marks(std::make_shared<catalog::Schema>(catalog::schema_of({part, catalog::table("whole")})));
  const catalog::Relation* const found = marks.find({"public", "part"});
  marks.row(*found, {RowChange::Kind::insert, {}, image(1)});
  CHECK(marks.logged_tables() == std::set{found});
}

}  // namespace
}  // namespace cistern::changes
