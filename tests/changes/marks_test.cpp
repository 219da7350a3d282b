#include <doctest/doctest.h>

#include "changes/marks.hpp"
#include "tests/sql/shop.hpp"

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

  sql::Shop shop;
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

TEST_CASE_FIXTURE(Logged, "one whose old row is not logged evicts every key") {
  marks.row(*marks.find(item), {RowChange::Kind::update, not_logged, image(2)});
  CHECK(evicts("SELECT qty FROM item WHERE id = 3"));
}

TEST_CASE_FIXTURE(Logged, "a large transaction marks its table") {
  for (int id = 10; !marks.is_coarse(); ++id) marks.row(*marks.find(item), {RowChange::Kind::remove, image(id)});
  CHECK(marks.finish(schema).tags.size() < 10);
  CHECK(evicts("SELECT qty FROM item WHERE id = 3"));
}

TEST_CASE_FIXTURE(Logged, "a cascade that the log leaves out evicts the child") {
  marks.cascade(marks.find({"shop", "orders"})->cascades.at(0));
  CHECK(evicts("SELECT qty FROM line WHERE id = 3"));
  CHECK_FALSE(evicts("SELECT qty FROM item"));
}

TEST_CASE_FIXTURE(Logged, "a table that the catalog lacks, or has redefined since, is marked by its name") {
  CHECK(marks.find({"shop", "new"}) == nullptr);
  marks.row(*marks.find(item), {RowChange::Kind::insert, {}, image(1)});
  const auto is_marked = [&](const std::shared_ptr<const catalog::Schema>& now, std::string_view name) {
    return std::ranges::count(marks.finish(now).tags, invalidation::definition_tag(name)) > 0;
  };
  CHECK(is_marked(schema, "new"));
  CHECK_FALSE(is_marked(std::make_shared<catalog::Schema>(*schema), "item"));
  CHECK(is_marked(std::make_shared<catalog::Schema>(catalog::schema_of({catalog::table("item", "shop")})), "item"));
}

}  // namespace

}  // namespace cistern::changes
