// ProxySQL's mysql_query_rules: a table of changes that wait for LOAD, and then become rules with a `rule_id`.
#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "admin/proxy_view.hpp"
#include "rules/document.hpp"
#include "rules/quantity.hpp"

namespace cistern::admin {
namespace {

using rules::Mistake;
using rules::Rule;

// The places of the columns that Cistern takes. The table has ProxySQL's own order, which a dump relies on.
enum Honoured : std::uint8_t {
  rule_id,
  active,
  username,
  schemaname,
  flag_in,
  digest = 8,
  match_digest,
  match_pattern,
  negate_match_pattern,
  re_modifiers,
  destination_hostgroup = 15,
  cache_ttl,
  cache_empty_result,
  multiplex = 29,
  log_column = 31,
  apply,
  comment = 34,
};
constexpr std::array honoured{rule_id,       active,
                              username,      schemaname,
                              digest,        match_digest,
                              match_pattern, negate_match_pattern,
                              re_modifiers,  destination_hostgroup,
                              cache_ttl,     cache_empty_result,
                              multiplex,     log_column,
                              apply,         comment};

constexpr std::string_view case_matters = "(?-i)";

const Columns& columns() {
  static const Columns all = [] {
    Columns list = columns_of(
        "rule_id:i active:i username schemaname flagIN:i client_addr proxy_addr proxy_port:i digest match_digest "
        "match_pattern negate_match_pattern:i re_modifiers flagOUT:i replace_pattern destination_hostgroup:i "
        "cache_ttl:i cache_empty_result:i cache_timeout:i reconnect:i timeout:i retries:i delay:i next_query_flagIN:i "
        "mirror_flagOUT:i mirror_hostgroup:i error_msg OK_msg sticky_conn:i multiplex:i gtid_from_hostgroup:i log:i "
        "apply:i attributes comment");
    list[rule_id].constraint = "PRIMARY KEY";
    list[re_modifiers].constraint = "DEFAULT 'CASELESS'";
    return list;
  }();
  return all;
}

constexpr std::array kept_columns{std::pair{destination_hostgroup, &Rule::destination_hostgroup},
                                  std::pair{multiplex, &Rule::multiplex}, std::pair{log_column, &Rule::log}};

bool inherits(const Rule& rule, std::string_view key) { return std::ranges::count(rule.inherit, key) > 0; }

Row to_row(const Rule& rule) {
  const auto is_exact = [](const std::optional<std::string>& pattern) {
    return !pattern || pattern->starts_with(case_matters);
  };
  const bool exact = (rule.pattern || rule.text_pattern) && is_exact(rule.pattern) && is_exact(rule.text_pattern);
  const auto text = [](const std::optional<std::string>& value, std::size_t from = 0) {
    return value ? Cell(value->substr(from)) : Cell();
  };
  const std::size_t prefix = exact ? case_matters.size() : 0;
  Row row(columns().size());
  row[rule_id] = *rule.rule_id;
  row[active] = number(rule.enabled);
  row[username] = text(rule.user);
  row[schemaname] = text(rule.database);
  row[flag_in] = number(0);
  row[digest] = rule.digest ? Cell(rules::format_digest(*rule.digest)) : Cell();
  row[match_digest] = text(rule.pattern, prefix);
  row[match_pattern] = text(rule.text_pattern, prefix);
  row[negate_match_pattern] = number(rule.negate);
  row[re_modifiers] = exact ? Cell() : "CASELESS";
  row[cache_ttl] = inherits(rule, "ttl") ? Cell() : number(rule.cache ? rule.ttl.count() : 0);
  row[cache_empty_result] = inherits(rule, "cache_empty") ? Cell() : number(rule.cache_empty);
  row[apply] = number(rule.apply);
  row[comment] = text(rule.comment);
  for (const auto& [column, key] : kept_columns) row[column] = rule.*key ? Cell(*(rule.*key)) : Cell();
  return row;
}

void refuse_other_columns(const Row& row) {
  for (std::size_t index = 0; index < row.size(); ++index) {
    const bool is_default = to_text(row[index]).empty() || (index == flag_in && row[index] == number(0));
    if (!is_default && std::ranges::count(honoured, index) == 0)
      throw Mistake("Cistern cannot honour the column " + columns()[index].name + "; leave it NULL");
  }
}

// A client's listener decides its backend, so a hostgroup can only stand for that one.
void refuse_routing(const Rows& rows, std::size_t backends) {
  std::set<std::string> hostgroups;
  for (const Row& row : rows) {
    if (!is_null(row[destination_hostgroup]) && row[active] == number(1))
      hostgroups.insert(to_text(row[destination_hostgroup]));
  }
  if (hostgroups.size() > (backends > 1 ? 0 : 1)) {
    throw Mistake(
        "Cistern does not route between hostgroups; leave destination_hostgroup NULL, or with one backend "
        "give every active rule the same");
  }
}

// Keys that have no column here keep the values that `rule` has.
Rule to_rule(const Row& row, Rule rule) {
  refuse_other_columns(row);
  for (const auto& [column, key] : kept_columns) {
    const Cell value = fit(row[column], columns()[column]);
    rule.*key = is_null(value) ? std::nullopt : std::optional(std::get<std::int64_t>(value));
  }
  const auto flag = [&](Honoured column) {
    return fit(row[column], {columns()[column].name, Type::boolean}) == number(1);
  };
  const auto text = [&](Honoured column, std::string_view prefix = {}) {
    const std::string value = to_text(row[column]);
    return value.empty() ? std::nullopt : std::optional(std::string(prefix) + value);
  };
  const bool caseless = rules::lower_case(to_text(row[re_modifiers])).find("caseless") != std::string::npos;
  rule.enabled = flag(active);
  rule.user = text(username);
  rule.database = text(schemaname);
  rule.digest = text(digest) ? std::optional(rules::parse_digest(*text(digest))) : std::nullopt;
  rule.pattern = text(match_digest, caseless ? "" : case_matters);
  rule.text_pattern = text(match_pattern, caseless ? "" : case_matters);
  rule.negate = flag(negate_match_pattern);
  rule.cache_empty = is_null(row[cache_empty_result]) || flag(cache_empty_result);
  rule.apply = flag(apply);
  rule.comment = text(comment);
  rule.inherit.clear();
  const Cell ttl = fit(row[cache_ttl], columns()[cache_ttl]);
  rule.cache = ttl != number(0);
  if (is_null(ttl)) {
    rule.inherit.emplace_back("ttl");
  } else if (rule.cache) {
    rule.ttl = rules::at("cache_ttl", [&] { return rules::parse_duration(to_text(ttl) + "ms"); });
  }
  if (is_null(row[cache_empty_result])) rule.inherit.emplace_back("cache_empty");
  return rule;
}

Rows to_query_rules(const Draft& draft, bool only_active) {
  std::map<std::int64_t, Row> by_id;
  for (const Rule& rule : draft->rules()) {
    if (rule.rule_id && (rule.enabled || !only_active)) by_id.emplace(*rule.rule_id, to_row(rule));
  }
  Rows rows;
  for (auto& [id, row] : by_id) rows.push_back(std::move(row));
  return rows;
}

// `rows` are in the order of their ids.
Draft with_rows(const Draft& draft, const Rows& rows) {
  const auto has_id = [](const Rule& rule) { return rule.rule_id.has_value(); };
  std::vector<Rule> chain;
  for (const Row& row : rows) {
    const std::int64_t id = std::get<std::int64_t>(row[rule_id]);
    const auto old = std::ranges::find(draft->rules(), id, &Rule::rule_id);
    const Rule fresh{.name = "proxysql-" + std::to_string(id), .rule_id = id};
    chain.push_back(to_rule(row, old != draft->rules().end() ? *old : fresh));
  }
  std::vector<Rule> rules = draft->rules();
  const auto first = std::ranges::find_if(rules, has_id);
  const auto place = (first != rules.end() ? first : default_place(rules)) - rules.begin();
  std::erase_if(rules, has_id);
  rules.insert(rules.begin() + place, chain.begin(), chain.end());
  return std::make_shared<const rules::RuleSet>(std::move(rules), draft->hints(), draft->routines());
}

// Shared by all consoles, as in ProxySQL. Without waiting changes it mirrors the rules.
class Staging {
 public:
  Rows rows(const Draft& draft) const {
    const std::scoped_lock lock(mutex_);
    return rows_ ? *rows_ : to_query_rules(draft, false);
  }
  Draft applied_to(const Draft& draft) const {
    const std::scoped_lock lock(mutex_);
    return rows_ ? with_rows(draft, *rows_) : draft;
  }
  void set(std::optional<Rows> rows) {
    const std::scoped_lock lock(mutex_);
    rows_ = std::move(rows);
  }

 private:
  mutable std::mutex mutex_;
  std::optional<Rows> rows_;
};

}  // namespace

void add_proxysql_rules(CommandRegistry& registry, ProxyView& proxy) {
  const auto staging = std::make_shared<Staging>();
  registry.tables.push_back({"mysql_query_rules", "ProxySQL's rules; changes wait for LOAD", columns(),
                             [staging](const Draft& draft) { return staging->rows(draft); },
                             [staging, &proxy](const Rows& rows, Draft& draft) {
                               Rows checked = to_query_rules(with_rows(draft, rows), false);
                               refuse_routing(checked, proxy.settings.backends.size());
                               staging->set(std::move(checked));
                             }});
  registry.tables.push_back({"runtime_mysql_query_rules", "Those of them in force", columns(),
                             [](const Draft& draft) { return to_query_rules(draft, true); }});

  const auto load = action([staging, &registry, &proxy](auto) {
    const std::scoped_lock lock(registry.writing);
    const Draft base = proxy.rule_manager.current();
    proxy.rule_manager.commit(base, staging->applied_to(base));
    staging->set({});
  });
  const auto save = action(
      [staging, &proxy](auto) { proxy.rule_manager.save(false, staging->applied_to(proxy.rule_manager.current())); });
  const auto discard = action([staging](auto) { staging->set({}); });
  const auto read =
      action([staging, &proxy](auto) { staging->set(to_query_rules(proxy.rule_manager.on_disk(), false)); });

  // ProxySQL has several spellings of each.
  const auto add = [&](const std::string& verb, std::initializer_list<std::string_view> endings, const char* help,
                       const decltype(Command::run)& run) {
    for (const std::string_view ending : endings)
      registry.commands.push_back(
          {verb + " MYSQL QUERY RULES " + std::string(ending), std::exchange(help, ""), Command::Effect::acts, run});
  };
  add("LOAD", {"TO RUNTIME", "TO RUN", "FROM MEMORY", "FROM MEM"}, "Puts mysql_query_rules in force", load);
  add("LOAD", {"FROM DISK", "TO MEMORY", "TO MEM"}, "Fills it from the rules file", read);
  add("SAVE", {"TO DISK", "FROM MEMORY", "FROM MEM"}, "Writes it, with the other rules, to the rules file", save);
  add("SAVE", {"FROM RUNTIME", "FROM RUN", "TO MEMORY", "TO MEM"}, "Drops its waiting changes", discard);
}

}  // namespace cistern::admin
