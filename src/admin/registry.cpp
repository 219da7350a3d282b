#include "admin/registry.hpp"

#include <algorithm>
#include <array>
#include <ranges>

namespace cistern::admin {
namespace {

Rows help(const CommandRegistry& registry) {
  Rows rows;
  for (const Command& command : registry.commands) {
    if (!command.help.empty()) rows.push_back({command.syntax, command.help});
  }
  for (const Table& table : registry.tables) rows.push_back({"SELECT * FROM " + table.name, table.help});
  return rows;
}

Rows describe(const CommandRegistry& registry, const std::string& name) {
  constexpr std::array type_names{"text", "integer", "real", "boolean"};
  const auto table = std::ranges::find(registry.tables, rules::lower_case(name), &Table::name);
  if (table == registry.tables.end())
    throw rules::Mistake("no table is named " + rules::quote(name) + "; see SHOW TABLES");
  Rows rows;
  for (const Column& column : table->columns) {
    rows.push_back({column.name, type_names.at(static_cast<std::size_t>(column.type))});
  }
  return rows;
}

}  // namespace

Columns columns_of(std::string_view list) {
  Columns columns;
  for (const auto range : std::views::split(list, ' ')) {
    const std::string_view word(range.begin(), range.end());
    Column& column = columns.emplace_back();
    column.name = word.substr(0, word.find(':'));
    if (word.ends_with(":i")) column.type = Type::integer;
    if (word.ends_with(":r")) column.type = Type::real;
    if (word.ends_with(":b")) column.type = Type::boolean;
  }
  return columns;
}

void add_help(CommandRegistry& registry) {
  constexpr auto reads = Command::Effect::reads;
  const auto list = [&registry](auto, Draft&) { return help(registry); };
  const auto tables = [&registry](auto, Draft&) {
    Rows rows;
    for (const Table& table : registry.tables) rows.push_back({table.name});
    return rows;
  };
  const auto columns = [&registry](auto arguments, Draft&) { return describe(registry, arguments[0]); };
  registry.commands.push_back({"[SHOW] HELP", "This list", reads, list, columns_of("statement meaning")});
  registry.commands.push_back({"SHOW TABLES", "The console's tables", reads, tables, columns_of("name")});
  registry.commands.push_back({"DESCRIBE table", "A table's columns", reads, columns, columns_of("name type")});
  registry.commands.push_back({"SHOW COLUMNS FROM table", "", reads, columns, columns_of("name type")});
}

}  // namespace cistern::admin
