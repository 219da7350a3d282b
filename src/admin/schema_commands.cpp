// The commands that describe the console itself.
#include <array>

#include "admin/database.hpp"
#include "admin/dialect.hpp"

namespace cistern::admin {
namespace {

using Arguments = std::span<const std::string>;

Rows help(const CommandRegistry& registry, Arguments /*arguments*/) {
  Rows rows;
  for (const Command& command : registry.commands) {
    if (!command.help.empty()) rows.push_back({command.syntax, command.help});
  }
  for (const Table& table : registry.tables) rows.push_back({"SELECT * FROM " + table.name, table.help});
  return rows;
}

const Table& table_called(const CommandRegistry& registry, const std::string& name) {
  const Table* const table = registry.find_table(name.substr(name.find('.') + 1));
  if (table == nullptr) throw rules::Mistake("no table is named " + rules::quote(name) + "; see SHOW TABLES");
  return *table;
}

Rows list_tables(const CommandRegistry& registry, Arguments arguments) {
  Rows rows;
  for (const Table& table : registry.tables) {
    if (arguments.empty() || is_like(table.name, arguments.back())) rows.push_back({table.name});
  }
  return rows;
}

Rows list_columns(const CommandRegistry& registry, Arguments arguments) {
  constexpr std::array type_names{"text", "integer", "real", "boolean"};
  Rows rows;
  for (const Column& column : table_called(registry, arguments[0]).columns)
    rows.push_back({column.name, type_names.at(static_cast<std::size_t>(column.type))});
  return rows;
}

Rows list_fields(const CommandRegistry& registry, Arguments arguments) {
  Rows rows = list_columns(registry, arguments);
  for (Row& row : rows) row.insert(row.end(), {"YES", "", Cell(), ""});
  return rows;
}

Rows show_definition(const CommandRegistry& registry, Arguments arguments) {
  const Table& table = table_called(registry, arguments[0]);
  return {{table.name, definition(table)}};
}

Rows show_table_status(const CommandRegistry& registry, Arguments arguments) {
  Rows rows = list_tables(registry, arguments);
  for (Row& row : rows) row.emplace_back("SQLite");
  return rows;
}

}  // namespace

void add_help(CommandRegistry& registry) {
  const auto add = [&](const char* syntax, const char* text, Rows (*run)(const CommandRegistry&, Arguments),
                       std::string_view columns) {
    registry.commands.push_back({syntax, text, Command::Effect::reads,
                                 [&registry, run](Arguments arguments, Draft&) { return run(registry, arguments); },
                                 columns_of(columns)});
  };
  add("[SHOW] HELP", "This list", help, "statement meaning");
  add("SHOW TABLES", "The console's tables", list_tables, "name");
  add("SHOW TABLES LIKE pattern", "", list_tables, "name");
  add("SHOW TABLE STATUS LIKE pattern", "", show_table_status, "Name Engine");
  add("DESCRIBE table", "A table's columns", list_columns, "name type");
  add("SHOW COLUMNS FROM table", "", list_columns, "name type");
  add("SHOW FIELDS FROM table", "", list_fields, "Field Type Null Key Default Extra");
  add("SHOW CREATE TABLE table", "A table's definition", show_definition, "Table Create_Table");
  registry.commands.back().columns.back().name = "Create Table";
}

}  // namespace cistern::admin
