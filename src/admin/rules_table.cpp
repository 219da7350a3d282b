// The table `rules`, and the commands that change rules or their file.
#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <map>
#include <ranges>

#include "admin/proxy_view.hpp"
#include "rules/document.hpp"
#include "rules/fields.hpp"
#include "rules/quantity.hpp"

namespace cistern::admin {
namespace {

using rules::Rule;
using rules::RuleSet;
using Names = std::vector<std::string>;

Column column_of(const rules::Field& field) {
  Column column{std::string(field.key), Type::text, field.key == "name" ? "UNIQUE" : ""};
  if (field.kind == rules::Kind::boolean) column.type = Type::boolean;
  if (field.kind == rules::Kind::number) column.type = Type::integer;
  if (field.kind == rules::Kind::share) column.type = Type::real;
  return column;
}

// A query has commas of its own.
std::string_view separator(const rules::Field& field) { return field.key == "warm" ? ";\n" : ","; }

Cell to_cell(const rules::Value& value, const rules::Field& field) {
  if (const auto* const flag = std::get_if<bool>(&value)) return number(*flag);
  if (const auto* const integer = std::get_if<std::int64_t>(&value)) return *integer;
  if (const auto* const real = std::get_if<double>(&value)) return *real;
  if (const auto* const names = std::get_if<Names>(&value))
    return boost::join(*names, field.key == "warm" ? separator(field) : ", ");
  const auto* const text = std::get_if<std::string>(&value);
  return text != nullptr ? Cell(*text) : Cell();
}

rules::Value to_value(const Cell& cell, const rules::Field& field) {
  const Cell value = fit(cell, column_of(field));
  if (is_null(value)) return {};
  if (field.kind == rules::Kind::boolean) return value == number(1);
  if (field.kind == rules::Kind::number) return std::get<std::int64_t>(value);
  if (field.kind == rules::Kind::share) return std::get<double>(value);
  if (field.kind == rules::Kind::text) return std::get<std::string>(value);
  Names names;
  for (const auto name : std::views::split(std::get<std::string>(value), separator(field))) {
    names.emplace_back(rules::trim(std::string_view(name.begin(), name.end())));
  }
  return names;
}

// A row holds the rule's keys, and then its position.
Rows to_rows(const Draft& draft) {
  Rows rows;
  for (const Rule& rule : draft->rules()) {
    Row& row = rows.emplace_back();
    for (const rules::Field& field : rules::fields()) row.push_back(to_cell(field.get(rule), field));
    row.push_back(number(rows.size()));
  }
  return rows;
}

Rule to_rule(const Row& row) {
  Rule rule;
  for (auto cell = row.begin(); const rules::Field& field : rules::fields()) {
    const rules::Value value = to_value(*cell++, field);
    rules::at(std::string(field.key), [&] { field.set(rule, value); });
  }
  return rule;
}

void store(const Rows& rows, Draft& draft) {
  std::map<std::string_view, std::int64_t> old_positions;
  for (const Rule& rule : draft->rules()) old_positions.emplace(rule.name, std::ssize(old_positions) + 1);
  std::multimap<std::int64_t, Rule> staying;
  std::multimap<std::int64_t, Rule> moved;
  std::vector<Rule> added;
  for (const Row& row : rows) {
    Rule rule = to_rule(row);
    const Cell position = fit(row.back(), {"position", Type::integer});
    const auto old = old_positions.find(rule.name);
    if (old != old_positions.end() && (is_null(position) || position == number(old->second))) {
      staying.emplace(old->second, std::move(rule));
    } else if (is_null(position)) {
      added.push_back(std::move(rule));
    } else {
      moved.emplace(std::get<std::int64_t>(position), std::move(rule));
    }
  }
  std::vector<Rule> rules;
  for (auto& [position, rule] : staying) rules.push_back(std::move(rule));
  for (std::int64_t least = 0; auto& [position, rule] : moved) {
    least = std::clamp<std::int64_t>(std::max<std::int64_t>(position, 1) - 1, least, std::ssize(rules));
    rules.insert(rules.begin() + least++, std::move(rule));
  }
  rules.insert(default_place(rules), added.begin(), added.end());
  draft = std::make_shared<const RuleSet>(std::move(rules), draft->hints(), draft->routines());
}

Rows cache_digest(std::span<const std::string> arguments, Draft& draft) {
  const std::uint64_t digest = rules::parse_digest(arguments[0]);
  const std::string name = "digest-" + rules::format_digest(digest).substr(2);
  std::vector<Rule> rules = draft->rules();
  auto rule = std::ranges::find(rules, name, &Rule::name);
  if (rule == rules.end()) rule = rules.insert(default_place(rules), Rule{.name = name, .digest = digest});
  rule->enabled = rule->cache = true;
  if (!arguments[1].empty()) rule->ttl = rules::parse_duration(arguments[1]);
  draft = std::make_shared<const RuleSet>(std::move(rules), draft->hints(), draft->routines());
  return {};
}

std::string review_tables(const ProxyView& proxy, const Draft& before, const Draft& after) {
  for (const Rule& rule : after->rules()) {
    const Rule* const old = rule.tables.empty() ? nullptr : before->find(rule.name);
    if (old != nullptr && old->tables == rule.tables) continue;
    for (const std::string& table : rule.tables) {
      if (proxy.lacks_table(table))
        return "rule " + rules::quote(rule.name) + ": no table or view in use is named " + rules::quote(table);
    }
  }
  return {};
}

}  // namespace

std::vector<Rule>::iterator default_place(std::vector<Rule>& rules) {
  return std::ranges::find_if(rules, [](const Rule& rule) { return rule.enabled && rule.matches_everything(); });
}

void add_rules(CommandRegistry& registry, ProxyView& proxy) {
  Columns columns;
  for (const rules::Field& field : rules::fields()) columns.push_back(column_of(field));
  columns.push_back({"position", Type::integer});
  registry.tables.push_back({"rules", "The rules in force; takes INSERT, UPDATE and DELETE", columns, to_rows, store});
  registry.review_rules = std::bind_front(review_tables, std::cref(proxy));

  const auto set_hints = [](bool hints) {
    return [hints](auto, Draft& draft) {
      draft = std::make_shared<const RuleSet>(draft->rules(), hints, draft->routines());
      return Rows();
    };
  };
  const auto reload = [&proxy](bool force) {
    return action([&proxy, force](auto) { proxy.rule_manager.reload(force); });
  };
  const auto save = [&proxy](bool force) { return action([&proxy, force](auto) { proxy.rule_manager.save(force); }); };
  using enum Command::Effect;
  registry.commands.insert(
      registry.commands.end(),
      {{"CACHE DIGEST digest [TTL duration]", "Adds a rule that caches this digest", edits, cache_digest},
       {"ENABLE HINTS", "Lets /* cache_ttl=... */ in a query ask for caching", edits, set_hints(true)},
       {"DISABLE HINTS", "Ignores such comments", edits, set_hints(false)},
       {"RELOAD [RULES]", "Reads the rules file, and keeps the console's unsaved changes", acts, reload(false)},
       {"RELOAD [RULES] FORCE", "Reads the rules file, and drops the console's unsaved changes", acts, reload(true)},
       {"SAVE RULES", "Writes the rules in force to the file", acts, save(false)},
       {"SAVE RULES FORCE", "The same, and drops changes to the file that are not in force", acts, save(true)}});
}

}  // namespace cistern::admin
