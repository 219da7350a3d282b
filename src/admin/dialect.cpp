#include "admin/dialect.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>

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

const Table* table_named(const CommandRegistry& registry, std::string_view word) {
  const auto found = std::ranges::find(registry.tables, rules::lower_case(unquote(word)), &Table::name);
  return found == registry.tables.end() ? nullptr : &*found;
}

// Follows a statement word by word, and knows the type that a parameter would have next.
class Expectation {
 public:
  Expectation(Words words, const CommandRegistry& registry)
      : inserting_(is_among(words.front(), {"insert", "replace"})) {
    for (const std::string_view word : words) {
      if (const Table* const table = table_named(registry, word)) tables_.push_back(table);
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

std::optional<Result> show(Words words) {
  if (is_among(words.front(), {"warnings", "errors"})) return Result{.columns = columns_of("Level Code:i Message")};
  if (is_word(words.front(), "databases")) return Result{.columns = columns_of("Database"), .rows = {{"main"}}};
  if (std::ranges::any_of(words, [](std::string_view word) { return is_word(word, "variables"); })) {
    Result result{.columns = columns_of("Variable_name Value")};
    for (const auto& [name, value] : variables) result.rows.push_back({std::string(name), std::string(value)});
    return result;
  }
  const std::string_view name = is_word(words.front(), "transaction") ? "transaction_isolation" : words.front();
  const std::optional<std::string> value = variable(name);
  if (!value) return std::nullopt;
  return Result{.columns = {{std::string(name)}}, .rows = {{*value}}, .verb = "SHOW"};
}

}  // namespace

std::string to_sqlite(Words words) {
  std::string sql;
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::string_view word = words[index];
    if (index > 0 && word.begin() != words[index - 1].end()) sql += ' ';
    const bool qualifies =
        is_among(word, {"pg_catalog", "stats"}) && index + 1 < words.size() && words[index + 1] == ".";
    if (word == "::" || qualifies) {
      ++index;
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

std::optional<Result> answer_driver_query(Words words) {
  const std::string_view verb = words.front();
  if (words.size() < 2) return std::nullopt;
  if (is_word(verb, "show")) return show(words.subspan(1));
  if (is_word(verb, "set") &&
      (is_among(words[1], {"global", "mysql", "admin", "hints"}) || words[1].starts_with("@@global"))) {
    throw rules::Mistake("SET changes none of Cistern's settings; use its flags, or see SHOW HELP");
  }
  if (!is_among(verb, {"set", "use", "discard", "deallocate", "unlisten", "close"}) &&
      !(is_word(verb, "reset") && is_word(words[1], "all"))) {
    return std::nullopt;
  }
  return Result{.verb = boost::to_upper_copy(std::string(verb))};
}

}  // namespace cistern::admin
