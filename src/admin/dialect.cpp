#include "admin/dialect.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>

#include "admin/database.hpp"
#include "admin/psql_catalog.hpp"

namespace cistern::admin {
namespace {

constexpr std::size_t max_parameters = 32'766;

constexpr std::array<std::pair<std::string_view, std::string_view>, 12> variables{{
    {"version_comment", "Cistern console"},
    {"version", CISTERN_VERSION},
    {"server_version", "15.0"},
    {"max_allowed_packet", "1048576"},
    {"sql_mode", "NO_BACKSLASH_ESCAPES"},
    {"standard_conforming_strings", "on"},
    {"tx_isolation", "READ-COMMITTED"},
    {"transaction_isolation", "read committed"},
    {"auto_increment_increment", "1"},
    {"lower_case_table_names", "1"},
    {"time_zone", "+00:00"},
    {"system_time_zone", "UTC"},
}};

std::optional<std::string> variable(std::string_view name) {
  const auto* const found =
      std::ranges::find(variables, rules::lower_case(name), [](const auto& pair) { return pair.first; });
  return found == variables.end() ? std::nullopt : std::optional(std::string(found->second));
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> keywords) {
  return std::ranges::any_of(keywords, [&](std::string_view keyword) { return is_word(word, keyword); });
}

// Follows a statement word by word, and knows the type that a parameter would have next.
class Expectation {
 public:
  Expectation(Words words, const CommandRegistry& registry)
      : inserting_(is_among(words.front(), {"insert", "replace"})) {
    for (const std::string_view word : words) {
      if (const Table* const table = registry.find_table(unquote(word))) tables_.push_back(table);
    }
  }

  [[nodiscard]] Type type() const { return in_values_ && place_ < targets_.size() ? targets_[place_] : last_; }

  void pass(std::string_view word) {
    depth_ += static_cast<int>(word == "(") - static_cast<int>(word == ")");
    if (word == "(" && depth_ == 1) place_ = 0;
    if (word == "," && depth_ == 1) ++place_;
    if (is_among(word, {"limit", "offset"})) last_ = Type::integer;
    if (is_among(word, {"and", "or", "like", "where"}) && !std::exchange(between_, false)) last_ = Type::text;
    between_ = between_ || is_word(word, "between");
    if (is_among(word, {"on", "returning", "select"})) inserting_ = in_values_ = false;
    if (inserting_ && is_word(word, "values")) start_values();
    if (word.starts_with('\'')) return;
    for (const Table* table : tables_) {
      const auto column = std::ranges::find(table->columns, rules::lower_case(unquote(word)), &Column::name);
      if (column == table->columns.end()) continue;
      last_ = column->type;
      if (inserting_ && !in_values_) targets_.push_back(last_);
      return;
    }
  }

 private:
  void start_values() {
    in_values_ = true;
    if (!targets_.empty() || tables_.empty()) return;
    for (const Column& column : tables_.front()->columns) targets_.push_back(column.type);
  }

  std::vector<const Table*> tables_;
  std::vector<Type> targets_;
  Type last_ = Type::text;
  std::size_t place_ = 0;
  int depth_ = 0;
  bool inserting_;
  bool in_values_ = false;
  bool between_ = false;
};

Result show_variables(Words words, const CommandRegistry& registry) {
  const bool has_pattern = words.size() > 2 && is_word(words[words.size() - 2], "like");
  Result result{.columns = columns_of("Variable_name Value")};
  const auto add = [&](const std::string& name, std::string_view value) {
    if (!has_pattern || is_like(name, unquote(words.back()))) result.rows.push_back({name, std::string(value)});
  };
  for (const auto& [name, value] : variables) add(std::string(name), value);
  for (const auto& [name, value] : registry.variables) add(name, value);
  return result;
}

std::optional<Result> show(Words words, const CommandRegistry& registry) {
  if (is_word(words.front(), "errors")) return Result{.columns = columns_of("Level Code:i Message")};
  if (is_word(words.front(), "triggers")) return Result{.columns = columns_of("Trigger")};
  if (is_word(words.front(), "databases")) return Result{.columns = columns_of("Database"), .rows = {{"main"}}};
  if (std::ranges::any_of(words, [](std::string_view word) { return is_word(word, "variables"); }))
    return show_variables(words, registry);
  const std::string_view name = is_word(words.front(), "transaction") ? "transaction_isolation" : words.front();
  const std::optional<std::string> value = variable(name);
  if (!value) return std::nullopt;
  return Result{.columns = {{std::string(name)}}, .rows = {{*value}}, .verb = "SHOW"};
}

// As much of it as mysqldump reads. Empty for another of its tables.
std::string information_schema(std::string_view name, const CommandRegistry& registry) {
  if (is_word(name, "column_statistics"))
    return "(SELECT '' AS schema_name, '' AS table_name, '' AS column_name, NULL AS histogram LIMIT 0)";
  const bool of_columns = is_word(name, "columns");
  if (!of_columns && !is_word(name, "tables")) return {};
  std::string rows = "('', '', 0)";
  for (const Table& table : registry.tables) {
    for (std::size_t place = 0; place < (of_columns ? table.columns.size() : 1); ++place)
      rows += fmt::format(", ('{}', '{}', {})", table.name, table.columns[place].name, place + 1);
  }
  return "(SELECT 'main' AS table_schema, column1 AS table_name, " +
         std::string(of_columns ? "column2 AS column_name, column3 AS ordinal_position, '' AS extra, "
                                  "NULL AS generation_expression, 'text' AS data_type"
                                : "'BASE TABLE' AS table_type, 'SQLite' AS engine, 0 AS data_length") +
         " FROM (VALUES " + rows + ") WHERE column3 > 0)";
}

}  // namespace

std::string to_sqlite(Words words, const CommandRegistry& registry) {
  std::string sql;
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::string_view word = words[index];
    if (index > 0 && word.begin() != words[index - 1].end()) sql += ' ';
    const bool qualifies =
        is_among(word, {"pg_catalog", "stats", "main"}) && index + 1 < words.size() && words[index + 1] == ".";
    const bool is_described = is_word(word, "information_schema") && index + 2 < words.size();
    if (word == "::" || qualifies) {
      ++index;
    } else if (const std::string rows = is_described ? information_schema(words[index + 2], registry) : "";
               !rows.empty()) {
      sql += rows;
      index += 2;
    } else if (word.starts_with("@@")) {
      const std::optional<std::string> value = variable(word.substr(word.find_last_of("@.") + 1));
      sql += value ? string_literal(*value) : "NULL";
    } else if (word.size() > 2 && is_word(word.substr(0, 2), "e'")) {
      sql += string_literal(unquote(word));
    } else if (is_parameter(word)) {
      sql.append("?").append(word.substr(1));
    } else {
      sql += is_word(word, "ilike") ? "LIKE" : word;
    }
  }
  return sql;
}

std::vector<Type> parameter_types(Words words, const CommandRegistry& registry) {
  std::vector<Type> types;
  Expectation expectation(words, registry);
  for (const std::string_view word : words) {
    expectation.pass(word);
    if (!is_parameter(word)) continue;
    std::size_t position = types.size() + 1;
    std::from_chars(word.begin() + 1, word.end(), position);
    if (position == 0 || position > max_parameters)
      throw Refusal(Refusal::Kind::syntax, "there is no parameter " + rules::quote(word));
    types.resize(std::max(types.size(), position));
    types[position - 1] = expectation.type();
  }
  return types;
}

std::optional<Result> answer_driver_query(Words words, const CommandRegistry& registry) {
  const std::string_view verb = words.front();
  if (words.size() < 2) return std::nullopt;
  if (is_word(verb, "show")) return show(words.subspan(1), registry);
  if (is_word(verb, "select")) return answer_psql_query(words, registry);
  if (is_word(verb, "set") &&
      (is_among(words[1], {"global", "mysql", "admin", "hints"}) || words[1].starts_with("@@global"))) {
    throw rules::Mistake(rules::quote(source_of({words.begin(), std::ranges::find(words, "=")})) +
                         ": SET changes none of Cistern's settings; use its flags, or see SHOW HELP");
  }
  if (!is_among(verb, {"set", "use", "discard", "deallocate", "unlisten", "close", "lock", "unlock"}) &&
      !(is_word(verb, "reset") && is_word(words[1], "all"))) {
    return std::nullopt;
  }
  return Result{.verb = boost::to_upper_copy(std::string(verb))};
}

void refuse_unknown_command(Words words) {
  if (!is_among(words.front(), {"show", "load", "save", "proxysql", "truncate", "checksum", "flush", "kill"})) return;
  throw Refusal(Refusal::Kind::syntax, "Cistern has no command " + rules::quote(source_of(words)) + "; see SHOW HELP");
}

}  // namespace cistern::admin
