#include "rules/rule_set.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "rules/fields.hpp"

namespace cistern::rules {
namespace {

constexpr std::size_t longest_name = 256;
constexpr std::int64_t pattern_memory = std::int64_t{2} << 20U;

[[noreturn]] void refuse(std::size_t index, const Rule& rule, std::string_view key, const std::string& problem) {
  const std::string label = rule.name.empty() ? std::to_string(index + 1) : quote(rule.name);
  throw InvalidRule(index, key, "rule " + label + ": " + std::string(key) + ": " + problem);
}

// A list, a wildcard or SQL quoting would match nothing, and a `cache = false` rule would then protect nothing.
bool is_table_name(std::string_view name) {
  return !name.empty() && trim(name) == name && name.find_first_of(",*%\"`") == std::string_view::npos &&
         !name.starts_with('.') && !name.ends_with('.') && std::ranges::count(name, '.') <= 1;
}

void check(std::size_t index, const Rule& rule) {
  if (trim(rule.name).empty()) refuse(index, rule, "name", R"(every rule needs one, as in name = "products")");
  if (rule.name.size() > longest_name) {
    refuse(index, rule, "name", "shorten it to " + std::to_string(longest_name) + " bytes");
  }
  if (rule.ttl.count() <= 0) refuse(index, rule, "ttl", "the least is 1ms; to cache nothing, set cache = false");
  for (const Field& each : fields()) {
    if (each.get(rule) == Value(std::string())) refuse(index, rule, each.key, "it is empty; leave it out to match any");
  }
  for (const std::string& table : rule.tables) {
    if (is_table_name(table)) continue;
    refuse(index, rule, "tables",
           quote(table) + R"( is not one table; write each as "name" or "schema.name", or use a pattern)");
  }
}

std::shared_ptr<const RE2> compile(std::size_t index, const Rule& rule) {
  if (!rule.pattern) return nullptr;
  // TOML reads "\b" as a backspace, which no query holds.
  if (rule.pattern->find('\b') != std::string::npos) {
    refuse(index, rule, "pattern", R"(it holds a backspace; for a word boundary use single quotes, as in 'orders\b')");
  }
  RE2::Options options;
  options.set_case_sensitive(false);
  options.set_dot_nl(true);
  options.set_log_errors(false);
  options.set_max_mem(pattern_memory);
  auto pattern = std::make_shared<const RE2>(*rule.pattern, options);
  if (!pattern->ok()) {
    refuse(index, rule, "pattern",
           "RE2 reports " + quote(pattern->error()) + "; put a backslash before a literal ( ) [ * + or ?");
  }
  return pattern;
}

bool names_table(std::string_view wanted, std::string_view qualified) {
  return equal_ignoring_case(wanted, qualified) ||
         equal_ignoring_case(wanted, qualified.substr(qualified.find('.') + 1));
}

bool reads_any(const Subject& subject, const std::vector<std::string>& tables) {
  return std::ranges::find_first_of(tables, subject.tables, names_table) != tables.end();
}

bool matches(const Rule& rule, const RE2* pattern, const Subject& subject) {
  const auto accepts = [](const auto& matcher, const auto& value) { return !matcher || *matcher == value; };
  return accepts(rule.digest, subject.digest) && accepts(rule.user, subject.user) &&
         accepts(rule.database, subject.database) && accepts(rule.backend, subject.backend) &&
         (rule.tables.empty() || reads_any(subject, rule.tables)) &&
         (pattern == nullptr || RE2::PartialMatch(subject.digest_text, *pattern));
}

}  // namespace

RuleSet::RuleSet(std::vector<Rule> rules) : rules_(std::move(rules)) {
  if (rules_.size() > max_rules) {
    throw InvalidRule(max_rules, "name",
                      "there are more than " + std::to_string(max_rules) + " rules; merge some by tables or pattern");
  }
  std::unordered_set<std::string_view> names;
  for (std::size_t index = 0; index < rules_.size(); ++index) {
    const Rule& rule = rules_[index];
    check(index, rule);
    if (!names.insert(rule.name).second) refuse(index, rule, "name", "an earlier rule has it too; rename one of them");
    patterns_.push_back(compile(index, rule));
  }
}

const Rule* RuleSet::match(const Subject& subject) const {
  for (std::size_t index = 0; index < rules_.size(); ++index) {
    if (rules_[index].enabled && matches(rules_[index], patterns_[index].get(), subject)) return &rules_[index];
  }
  return nullptr;
}

}  // namespace cistern::rules
