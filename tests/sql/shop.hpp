// A small catalog, and the analysis of statements against it.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "sql/plan.hpp"
#include "tests/catalog/schemas.hpp"

namespace cistern::sql {

class Shop {
 public:
  explicit Shop(Engine engine = Engine::postgres)
      : syntax_{engine, engine == Engine::mysql, Encoding::utf8,
                engine == Engine::mysql ? DoubleQuotes::string : DoubleQuotes::identifier} {
    catalog::Relation orders = table("orders");
    orders.cascades = {{.child = {"shop", "line"}, .parent_columns = {"id"}, .deletes_on_delete = true}};
    catalog::Relation stock = table("stock");
    catalog::Trigger audit{.events = {.update = true}};
    if (engine == Engine::postgres) {
      audit.function = catalog::Name{"shop", "audit"};
    } else {
      audit.body = "INSERT INTO history (qty) VALUES (NEW.qty)";
    }
    stock.triggers = {audit};
    schema_ = catalog::schema_of(
        {table("item"), table("line"), table("history"), orders, stock, view("cheap", "SELECT id FROM shop.item"),
         view("recent", "SELECT id FROM shop.item WHERE qty < CURRENT_TIMESTAMP")},
        {routine("audit", "BEGIN INSERT INTO history (qty) VALUES (NEW.qty); RETURN NEW; END"),
         routine("total", "BEGIN RETURN (SELECT qty FROM line WHERE id = 1); END"),
         {.name = {"shop", "hidden"}, .language = catalog::Language::unreadable}});
  }

  [[nodiscard]] Plan plan(std::string_view text) const {
    return analyse(text, {.syntax = syntax_, .schema = &schema_, .search_path = path_});
  }

  [[nodiscard]] Scan scanned(std::string_view text) const {
    Scan result;
    scan(text, syntax_, result);
    return result;
  }

  // Whether the write ends an entry of the read, which found `rows` rows.
  [[nodiscard]] bool evicts(std::string_view write, std::string_view read, std::uint64_t rows = 1) const {
    std::vector<invalidation::Tag> marked;
    write_tags(plan(write), {write, scanned(write).literals}, marked);
    return ends(marked, read, rows);
  }

  [[nodiscard]] bool ends(const std::vector<invalidation::Tag>& marked, std::string_view read,
                          std::uint64_t rows = 1) const {
    ReadTags wanted;
    read_tags(plan(read), {read, scanned(read).literals}, wanted);
    if (wanted.all_found != rows) std::ranges::copy(wanted.unless_all_found, std::back_inserter(wanted.tags));
    wanted.tags.push_back(invalidation::all_rows);
    return std::ranges::find_first_of(marked, wanted.tags) != marked.end();
  }

  [[nodiscard]] const catalog::Schema& schema() const { return schema_; }

 private:
  static catalog::Relation table(const std::string& name) {
    using enum catalog::ValueKind;
    return {.name = {"shop", name},
            .id = invalidation::table_id("", "shop", name),
            .columns = {{"id", "int", integer, true, true, true}, {"owner", "int", integer, true}, {"qty", "int"}},
            .unique_keys = 1};
  }
  static catalog::Relation view(const std::string& name, const std::string& body) {
    return {.name = {"shop", name}, .kind = catalog::RelationKind::view, .view_body = body};
  }
  static catalog::Routine routine(const std::string& name, const std::string& body) {
    return {.name = {"shop", name}, .volatility = catalog::Volatility::immutable, .body = body};
  }

  Syntax syntax_;
  catalog::Schema schema_;
  std::vector<std::string> path_{"shop"};
};

}  // namespace cistern::sql
