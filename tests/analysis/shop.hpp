// A small catalog, and the analysis of statements against it.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "analysis/row_tags.hpp"
#include "protocol/postgres/messages.hpp"
#include "tests/catalog/schemas.hpp"

namespace cistern::analysis {

class Shop {
 public:
  explicit Shop(Engine engine = Engine::postgres)
      : syntax_{engine, engine == Engine::mysql, sql::Encoding::utf8,
                engine == Engine::mysql ? sql::DoubleQuotes::string : sql::DoubleQuotes::identifier} {
    catalog::Relation orders = table("orders");
    orders.cascades = {
        {.child = {"shop", "line"}, .parent_columns = {"id"}, .child_columns = {"owner"}, .deletes_on_delete = true}};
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

  // `context` gives what else is known of the session.
  [[nodiscard]] Plan plan(std::string_view text, Context context = {}) const {
    context.syntax = syntax_;
    context.schema = &schema_;
    context.search_path = path_;
    return analyse(text, context);
  }

  void add_routine(const std::string& name, const std::string& body) {
    catalog::add(schema_.routines, std::make_shared<const catalog::Routine>(routine(name, body)));
  }
  // A table of `id`, `owner` and `qty`, after `edit`.
  void add_table(const std::string& name, const std::function<void(catalog::Relation&)>& edit) {
    catalog::Relation relation = table(name);
    edit(relation);
    catalog::add(schema_.relations, std::make_shared<const catalog::Relation>(relation));
  }
  catalog::Schema& edit() { return schema_; }

  [[nodiscard]] sql::Scan scanned(std::string_view text) const {
    sql::Scan result;
    sql::scan(text, syntax_, result);
    return result;
  }

  // Whether the write ends an entry of the read, which found `rows` rows.
  [[nodiscard]] bool evicts(std::string_view write, std::string_view read, std::uint64_t rows = 1) const {
    std::vector<invalidation::Tag> marked;
    write_tags(plan(write), {write, scanned(write).literals}, {}, marked);
    return ends(marked, read, rows);
  }

  using Rows = std::vector<std::vector<std::optional<std::string>>>;

  // The same for a PostgreSQL read that had this result.
  [[nodiscard]] bool evicts_result(std::string_view write, std::string_view read, const Rows& rows) const {
    std::vector<invalidation::Tag> marked;
    write_tags(plan(write), {write, scanned(write).literals}, {}, marked);
    const std::vector<invalidation::Tag> tags = tags_of(read, rows);
    return std::ranges::find_first_of(marked, tags) != marked.end();
  }

  [[nodiscard]] std::vector<invalidation::Tag> tags_of(std::string_view read, const Rows& rows) const {
    std::string reply;
    for (const auto& row : rows) {
      std::string body;
      protocol::put_big_endian(body, row.size(), 2);
      for (const std::optional<std::string>& field : row) {
        protocol::put_big_endian(body, field ? field->size() : UINT32_MAX, 4);
        body += field.value_or("");
      }
      reply += protocol::postgres::encode('D', body);
    }
    ReadTags wanted;
    wanted.assign(plan(read), {read, scanned(read).literals});
    const protocol::ResultFormat format;
    return wanted.for_result(rows.size(), reply, &format);
  }

  [[nodiscard]] bool ends(const std::vector<invalidation::Tag>& marked, std::string_view read,
                          std::uint64_t rows = 1) const {
    ReadTags wanted;
    wanted.assign(plan(read), {read, scanned(read).literals});
    std::vector<invalidation::Tag> tags = wanted.for_result(rows, {}, nullptr);
    tags.push_back(invalidation::all_rows);
    return std::ranges::find_first_of(marked, tags) != marked.end();
  }

  [[nodiscard]] const catalog::Schema& schema() const { return schema_; }

 private:
  static catalog::Relation table(const std::string& name) {
    using enum catalog::ValueKind;
    return {.name = {"shop", name},
            .id = invalidation::table_id("", "shop", name),
            .columns = {{"id", "int", integer, true, true}, {"owner", "int", integer, true}, {"qty", "int"}},
            .unique_keys = {{{"id"}, true}},
            .unique_indexes = 1};
  }
  static catalog::Relation view(const std::string& name, const std::string& body) {
    return {.name = {"shop", name}, .kind = catalog::RelationKind::view, .view_body = body};
  }
  [[nodiscard]] catalog::Routine routine(const std::string& name, const std::string& body) const {
    return {.name = {"shop", name},
            .language = syntax_.engine == Engine::mysql ? catalog::Language::sql : catalog::Language::plpgsql,
            .body = syntax_.engine == Engine::mysql ? body : body + ';',
            .result_type = "int4"};
  }

  sql::Syntax syntax_;
  catalog::Schema schema_;
  std::vector<std::string> path_{"shop"};
};

}  // namespace cistern::analysis
