#include "catalog/mysql/objects.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <tuple>
#include <utility>

#include "catalog/mysql/bodies.hpp"
#include "catalog/names.hpp"

namespace cistern::catalog::mysql {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

RelationKind relation_kind(const std::string& type, const std::string& engine) {
  if (type == "VIEW") return RelationKind::view;
  if (type == "SEQUENCE") return RelationKind::sequence;
  if (engine == "innodb")
    return is_one_of(type, {"BASE TABLE", "SYSTEM VERSIONED"}) ? RelationKind::table : RelationKind::untransacted;
  // Only these are known to keep their rows to themselves.
  const bool local = is_one_of(engine, {"myisam", "aria", "memory", "csv", "archive", "blackhole", "rocksdb"});
  return local ? RelationKind::untransacted : RelationKind::foreign;
}

ValueKind value_kind(const std::string& type, const std::string& collation) {
  if (is_one_of(type, {"tinyint", "smallint", "mediumint", "int", "bigint"})) return ValueKind::integer;
  if (type == "uuid") return ValueKind::uuid;
  if (type == "varbinary") return ValueKind::exact_text;
  if (type == "binary") return ValueKind::bytes;
  const std::size_t split = collation.find('_');
  if (!is_one_of(type, {"varchar", "char"}) ||
      !is_one_of(collation.substr(0, split), {"ascii", "latin1", "utf8", "utf8mb3", "utf8mb4"})) {
    return ValueKind::other;
  }
  const std::string order = collation.substr(split + 1);
  // CHAR drops trailing spaces whatever its collation.
  if (order == "nopad_bin" || order == "0900_bin")
    return type == "char" ? ValueKind::padded_text : ValueKind::exact_text;
  if (order == "bin") return ValueKind::padded_text;
  // Those of other languages have contractions, or take one letter for another.
  const bool folds = collation == "latin1_swedish_ci" ||
                     is_one_of(order, {"general_ci", "general_nopad_ci", "unicode_ci", "unicode_520_ci", "0900_ai_ci",
                                       "0900_as_ci", "0900_as_cs", "uca1400_ai_ci", "uca1400_as_ci", "uca1400_as_cs"});
  return folds ? ValueKind::folded_text : ValueKind::other;
}

Column column_of(const Row& row) {
  const auto has = [extra = folded(row.text(6))](std::string_view part) {
    return extra.find(part) != std::string::npos;
  };
  return {.name = row.text(2),
          .type = row.is_null(5) ? row.text(4) : row.text(4) + " COLLATE " + row.text(5),
          .kind = value_kind(row.text(3), row.text(5)),
          .auto_increment = has("auto_increment"),
          .generated = has("on update") || has("virtual generated") || has("stored generated"),
          .hidden = has("invisible"),
          .type_name = row.text(3)};
}

// MariaDB lets a virtual column read the clock, and a default use a sequence or a variable. MySQL allows neither.
void note_expressions(const Row& column, Relation& relation) {
  if (column.text(6).find("VIRTUAL") != std::string::npos) relation.policies.push_back(column.text(8));
  const std::string fallback = column.text(9);
  const bool is_usual =
      fallback.starts_with('\'') || fallback.starts_with("current_timestamp(") || fallback == "uuid()";
  if (!is_usual && fallback.find_first_of("(@") != std::string::npos) relation.write_expressions.push_back(fallback);
}

Routine routine_of(Connection& connection, const Row& row) {
  Routine routine{.name = {row.text(0), row.text(1)},
                  .language = Language::unreadable,
                  .volatility = row.text(6) == "YES" ? Volatility::immutable : Volatility::changing,
                  .procedure = row.text(2) == "PROCEDURE",
                  .body = row.text(3),
                  .sql_mode = row.text(5),
                  .access = row.hash(7)};
  if (routine.body.empty() || !is_one_of(row.text(2), {"FUNCTION", "PROCEDURE"}) ||
      !is_one_of(row.text(4), {"", "SQL"})) {
    return routine;
  }
  if (auto body = exact_body(connection, row.text(2), routine.name, routine.body)) {
    routine.language = Language::sql;
    routine.body = std::move(*body);
  }
  return routine;
}

// Asks about some tables of one database. The queries join nothing, because MariaDB opens only the tables that a plain
// condition on their names lets through.
class TableReader {
 public:
  TableReader(Connection& connection, const std::string& database, const std::vector<std::string>& names, bool all)
      : connection_(connection), database_(enclosed(database, '\'')) {
    for (const std::string& name : names) {
      tables_[name].relation = {
          .name = {database, name}, .id = invalidation::table_id("", database, name), .kind = RelationKind::unreadable};
      if (!all) names_ += (names_.empty() ? "" : ", ") + enclosed(name, '\'');
    }
  }

  std::map<std::string, Table> read() && {
    read_kinds();
    read_columns();
    if (has_views_) read_views();
    read_indexes();
    read_triggers();
    read_foreign_keys();
    for (auto& [name, table] : tables_) {
      Relation& relation = table.relation;
      table.blocked = cut_short_ || relation.kind == RelationKind::unreadable ||
                      (relation.columns.empty() && relation.kind != RelationKind::view);
      if (table.blocked || (relation.kind == RelationKind::view && relation.view_body.empty())) {
        relation.kind = RelationKind::unreadable;
      }
    }
    return std::move(tables_);
  }

 private:
  // Calls `take(table, row)`, where the row is the table's name followed by `fields`.
  void select(const std::string& fields, const std::string& source, const std::string& rest, const auto& take) {
    const bool triggers = source == "TRIGGERS";
    const std::string table = triggers ? "EVENT_OBJECT_TABLE" : "TABLE_NAME";
    std::string schema = triggers ? "EVENT_OBJECT_SCHEMA" : "TABLE_SCHEMA";
    if (source == "REFERENTIAL_CONSTRAINTS") schema = "CONSTRAINT_SCHEMA";
    const Rows rows = connection_.query("SELECT " + table + ", " + fields + " FROM information_schema." + source +
                                        " WHERE " + schema + " = " + database_ +
                                        (names_.empty() ? "" : " AND " + table + " IN (" + names_ + ")") + " " + rest);
    cut_short_ = connection_.was_cut_short() || cut_short_;
    for (const Row& row : rows) {
      if (const auto found = tables_.find(row.text(0)); found != tables_.end()) take(found->second, row);
    }
  }

  void read_kinds() {
    select("TABLE_TYPE, ENGINE, CREATE_TIME", "TABLES", "", [&](Table& table, const Row& row) {
      const bool view = row.text(1) == "VIEW";
      has_views_ = has_views_ || view;
      if (view || !row.is_null(2)) table.relation.kind = relation_kind(row.text(1), folded(row.text(2)));
      table.relation.keeps_history = row.text(1) == "SYSTEM VERSIONED";
      table.relation.access = row.hash(1);
    });
  }

  void read_columns() {
    select(
        "ORDINAL_POSITION, COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, COLLATION_NAME, EXTRA, IS_NULLABLE, "
        "GENERATION_EXPRESSION, COLUMN_DEFAULT",
        "COLUMNS", "", [this](Table& table, const Row& row) {
          auto& columns = table.relation.columns;
          const std::size_t position = std::max<std::size_t>(row.number(1), 1);
          columns.resize(std::max(columns.size(), position));
          columns[position - 1] = column_of(row);
          table.relation.access += row.hash(1);
          if (connection_.is_mariadb()) note_expressions(row, table.relation);
        });
  }

  void read_views() {
    select("VIEW_DEFINITION, DEFINER, SECURITY_TYPE, COLLATION_CONNECTION", "VIEWS", "",
           [](Table& table, const Row& row) {
             table.relation.view_body = row.text(1);
             table.relation.access += row.hash(2);
           });
  }

  void read_indexes() {
    std::map<std::pair<Relation*, std::string>, Rows> indexes;
    select("INDEX_NAME, COLUMN_NAME, NON_UNIQUE = 0 AND SUB_PART IS NULL, NON_UNIQUE = 0", "STATISTICS",
           "ORDER BY SEQ_IN_INDEX",
           [&](Table& table, const Row& row) { indexes[{&table.relation, row.text(1)}].push_back(row); });
    for (const auto& [index, parts] : indexes) {
      Relation& relation = *index.first;
      relation.indexes.push_back(index.second);
      relation.unique_indexes += parts.front().flag(4) ? 1 : 0;
      UniqueKey key{.is_primary = index.second == "PRIMARY"};
      for (const Row& part : parts) {
        const auto column = std::ranges::find(relation.columns, part.text(2), &Column::name);
        if (column == relation.columns.end()) continue;
        column->add_index(&part - parts.data(), parts.size());
        if (part.flag(3)) key.columns.push_back(column->name);
      }
      if (key.columns.size() == parts.size()) relation.unique_keys.push_back(std::move(key));
    }
  }

  void read_triggers() {
    select(
        "TRIGGER_NAME, EVENT_MANIPULATION, ACTION_TIMING, ACTION_STATEMENT, SQL_MODE", "TRIGGERS",
        "ORDER BY TRIGGER_NAME", [&](Table& table, const Row& row) {
          const auto body = exact_body(connection_, "TRIGGER", {table.relation.name.schema, row.text(1)}, row.text(4));
          const auto on = [events = row.text(2)](const char* event) { return events.find(event) != std::string::npos; };
          table.trigger_names.push_back(row.text(1));
          table.relation.triggers.push_back(
              {.events = {.insert = on("INSERT"), .update = on("UPDATE"), .remove = on("DELETE")},
               .before = row.text(3) == "BEFORE",
               .body = body.value_or(""),
               .sql_mode = row.text(5)});
          if (body.value_or("").empty()) table.relation.kind = RelationKind::unreadable;
        });
  }

  void read_foreign_keys() {
    const auto sets = [](const std::string& rule) { return rule.starts_with("SET "); };
    std::map<std::pair<Table*, std::string>, ForeignKey> keys;
    select("CONSTRAINT_NAME, DELETE_RULE, UPDATE_RULE, UNIQUE_CONSTRAINT_SCHEMA, REFERENCED_TABLE_NAME",
           "REFERENTIAL_CONSTRAINTS", "", [&](Table& table, const Row& row) {
             const Cascade cascade{.child = table.relation.name,
                                   .deletes_on_delete = row.text(2) == "CASCADE",
                                   .updates_on_delete = sets(row.text(2)),
                                   .updates_on_update = row.text(3) == "CASCADE" || sets(row.text(3))};
             if (cascade.deletes_on_delete || cascade.updates_on_delete || cascade.updates_on_update) {
               keys[{&table, row.text(1)}] = {.parent = {row.text(4), row.text(5)}, .cascade = cascade};
             }
           });
    if (keys.empty()) return;
    select("CONSTRAINT_NAME, REFERENCED_COLUMN_NAME, COLUMN_NAME", "KEY_COLUMN_USAGE",
           "AND REFERENCED_COLUMN_NAME IS NOT NULL ORDER BY ORDINAL_POSITION", [&](Table& table, const Row& row) {
             const auto key = keys.find({&table, row.text(1)});
             if (key == keys.end()) return;
             key->second.cascade.parent_columns.push_back(row.text(2));
             key->second.cascade.child_columns.push_back(row.text(3));
           });
    for (auto& [owner, key] : keys) owner.first->foreign_keys.push_back(std::move(key));
  }

  Connection& connection_;
  std::string database_;
  std::string names_;
  std::map<std::string, Table> tables_;
  bool has_views_ = false;
  bool cut_short_ = false;
};

}  // namespace

std::set<Name> list_tables(Connection& connection) {
  std::set<Name> names;
  for (const Row& row : connection.query("SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES")) {
    names.insert({row.text(0), row.text(1)});
  }
  return names;
}

std::map<std::string, Table> read_tables(Connection& connection, const std::string& database,
                                         const std::vector<std::string>& names, bool all) {
  return TableReader(connection, database, names, all).read();
}

Routines read_routines(Connection& connection, const Routines& known) {
  Routines routines;
  std::map<std::array<std::string, 3>, Routine*> fresh;  // By database, name and type.
  for (const Row& row : connection.query(
           "SELECT ROUTINE_SCHEMA, ROUTINE_NAME, ROUTINE_TYPE, ROUTINE_DEFINITION, EXTERNAL_LANGUAGE, SQL_MODE, "
           "IS_DETERMINISTIC, DEFINER, SECURITY_TYPE, DTD_IDENTIFIER, CREATED, LAST_ALTERED "
           "FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA <> 'sys'")) {
    const auto found = known.find(row.hash());
    const bool is_known = found != known.end() && found->second.language == Language::sql;
    Routine& routine = routines[row.hash()] = is_known ? found->second : routine_of(connection, row);
    if (!is_known && routine.language == Language::sql) fresh[{row.text(0), row.text(1), row.text(2)}] = &routine;
  }
  if (fresh.empty()) return routines;
  for (const Row& row : connection.query("SELECT SPECIFIC_SCHEMA, SPECIFIC_NAME, ROUTINE_TYPE, PARAMETER_NAME, "
                                         "DATA_TYPE FROM information_schema.PARAMETERS "
                                         "WHERE SPECIFIC_SCHEMA <> 'sys' ORDER BY ORDINAL_POSITION")) {
    const auto found = fresh.find({row.text(0), row.text(1), row.text(2)});
    if (found == fresh.end()) continue;
    Routine& routine = *found->second;
    row.is_null(3) ? void(routine.result_type = row.text(4)) : routine.parameters.push_back({row.text(3), row.text(4)});
  }
  return routines;
}

}  // namespace cistern::catalog::mysql
