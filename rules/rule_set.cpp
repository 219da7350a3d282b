#include "rules/rule_set.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "rules/fields.hpp"

namespace cistern::rules {
namespace {

constexpr std::size_t longest_name = 256;
constexpr std::size_t longest_value = std::size_t{64} << 10U;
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

// Newer RE2s take Abseil's string_view, to which the standard one does not convert.
bool is_found_in(std::string_view text, const RE2& pattern) {
  return RE2::PartialMatch(re2::StringPiece(text.data(), text.size()), pattern);
}

bool is_text(const std::string& bytes) {
  static const RE2 characters(R"([\x01-\x{D7FF}\x{E000}-\x{10FFFF}]*)");
  return RE2::FullMatch(bytes, characters);
}

void check(std::size_t index, const Rule& rule) {
  if (trim(rule.name).empty()) refuse(index, rule, "name", R"(every rule needs one, as in name = "products")");
  if (rule.name.size() > longest_name) {
    refuse(index, rule, "name", "shorten it to " + std::to_string(longest_name) + " bytes");
  }
  if (rule.ttl.count() <= 0) refuse(index, rule, "ttl", "the least is 1ms; to cache nothing, set cache = false");
  if (std::isnan(rule.verify) || rule.verify < 0 || rule.verify > 1)
    refuse(index, rule, "verify", "give a share from 0 to 1, such as 0.01 for one hit in a hundred");
  for (const Field& each : fields()) {
    const Value value = each.get(rule);
    const auto* text = std::get_if<std::string>(&value);
    if (text == nullptr) continue;
    if (text->empty()) refuse(index, rule, each.key, "it is empty; leave it out to match any");
    if (text->size() > longest_value) refuse(index, rule, each.key, "shorten it to 64 KB");
    if (!is_text(*text)) refuse(index, rule, each.key, "it is not UTF-8 text; set the client's encoding to UTF-8");
  }
  if (rule.negate && !rule.pattern && !rule.text_pattern)
    refuse(index, rule, "negate", "there is no pattern to negate");
  if (!rule.warm.empty() && !rule.user)
    refuse(index, rule, "warm", R"(its queries run as a user; add one, as in user = "web")");
  if (!std::ranges::all_of(rule.warm, is_text)) refuse(index, rule, "warm", "it is not UTF-8 text");
  for (const std::string& key : rule.inherit) {
    if (key != "ttl" && key != "cache_empty") refuse(index, rule, "inherit", "only ttl and cache_empty are inherited");
  }
  for (const std::string& table : rule.tables) {
    if (is_table_name(table) && is_text(table)) continue;
    refuse(index, rule, "tables",
           quote(table) + R"( is not one table; write each as "name" or "schema.name", or use a pattern)");
  }
}

std::shared_ptr<const RE2> compile(std::size_t index, const Rule& rule, std::string_view key,
                                   const std::optional<std::string>& text) {
  if (!text) return nullptr;
  // TOML reads "\b" as a backspace, which no query holds.
  if (text->find('\b') != std::string::npos) {
    refuse(index, rule, key, R"(it holds a backspace; for a word boundary use single quotes, as in 'orders\b')");
  }
  RE2::Options options;
  options.set_case_sensitive(false);
  options.set_dot_nl(true);
  options.set_log_errors(false);
  options.set_max_mem(pattern_memory);
  auto pattern = std::make_shared<const RE2>(*text, options);
  if (!pattern->ok()) {
    refuse(index, rule, key,
           "RE2 reports " + quote(pattern->error()) + "; put a backslash before a literal ( ) [ * + or ?");
  }
  return pattern;
}

bool reads_any(const Subject& subject, const std::vector<std::string>& tables) {
  return std::ranges::find_first_of(tables, subject.tables, names_table) != tables.end();
}

bool inherits(const Rule& rule, std::string_view key) { return std::ranges::count(rule.inherit, key) > 0; }

// With nothing around operators and commas, as they may have been typed.
std::string compact(std::string_view digest_text) {
  static const RE2 spaced(R"( ?([-+/%=<>!,]+) ?)");
  std::string text(digest_text);
  RE2::GlobalReplace(&text, spaced, R"(\1)");
  return text;
}

}  // namespace

bool names_table(std::string_view wanted, std::string_view qualified) {
  return equal_ignoring_case(wanted, qualified) ||
         equal_ignoring_case(wanted, qualified.substr(qualified.find('.') + 1));
}

RuleSet::RuleSet(std::vector<Rule> rules, bool hints, std::vector<RoutineDeclaration> routines)
    : rules_(std::move(rules)), hints_(hints), routines_(std::move(routines)) {
  if (rules_.size() > max_rules) {
    throw InvalidRule(max_rules, "name",
                      "there are more than " + std::to_string(max_rules) + " rules; merge some by tables or pattern");
  }
  std::unordered_set<std::string_view> names;
  for (std::size_t index = 0; index < rules_.size(); ++index) {
    const Rule& rule = rules_[index];
    check(index, rule);
    if (!names.insert(rule.name).second) refuse(index, rule, "name", "an earlier rule has it too; rename one of them");
    patterns_.push_back(
        {compile(index, rule, "pattern", rule.pattern), compile(index, rule, "text_pattern", rule.text_pattern)});
    if (rule.text_pattern && rule.enabled) with_text_pattern_.push_back(index);
    if (rule.pattern && rule.rule_id && rule.enabled) with_proxysql_pattern_.push_back(index);
  }
  reads_texts_ = has_text_patterns() || has_proxysql_patterns();
}

const Rule* RuleSet::find(std::string_view name) const {
  const auto found = std::ranges::find(rules_, name, &Rule::name);
  return found == rules_.end() ? nullptr : &*found;
}

bool RuleSet::matches(std::size_t index, const Subject& subject, std::string_view compact_text) const {
  const Rule& rule = rules_[index];
  const Patterns& patterns = patterns_[index];
  const auto accepts = [](const auto& matcher, const auto& value) { return !matcher || *matcher == value; };
  const auto in_digest = [&] {
    const auto is_in = [&](std::string_view text) { return is_found_in(text, *patterns.digest); };
    return is_in(subject.digest_text) || (rule.rule_id && (is_in(subject.proxysql_text) || is_in(compact_text)));
  };
  return rule.enabled && accepts(rule.digest, subject.digest) && accepts(rule.user, subject.user) &&
         accepts(rule.database, subject.database) && accepts(rule.backend, subject.backend) &&
         (rule.tables.empty() || reads_any(subject, rule.tables)) && (!patterns.digest || in_digest() != rule.negate) &&
         (!patterns.text || is_found_in(subject.text, *patterns.text) != rule.negate);
}

std::optional<Rule> RuleSet::match_rules(const Subject& subject) const {
  const std::string compact_text = has_proxysql_patterns() ? compact(subject.digest_text) : std::string();
  std::optional<Rule> chosen;
  bool cache_empty = true;
  for (std::size_t index = 0; index < rules_.size(); ++index) {
    const Rule& rule = rules_[index];
    if ((chosen && !rule.rule_id) || !matches(index, subject, compact_text)) continue;
    if (!inherits(rule, "cache_empty")) cache_empty = rule.cache_empty;
    if (!inherits(rule, "ttl")) {
      chosen = rule;
    } else if (rule.apply && !chosen) {
      chosen.emplace(rule).cache = false;
    }
    if (rule.apply) break;
  }
  if (chosen) chosen->cache_empty = cache_empty;
  return chosen;
}

std::optional<Rule> RuleSet::match(const Subject& subject) const {
  std::optional<Rule> rule = match_rules(subject);
  if (!hints_ || !subject.hinted_ttl) return rule;
  if (!rule) rule = Rule{.name = std::string(hint_rule), .ttl = *subject.hinted_ttl};
  // An application may ask for fresher answers than the DBA allows, and never for older ones.
  rule->ttl = std::min(rule->ttl, *subject.hinted_ttl);
  rule->stale_while_revalidate = {};
  rule->cache = rule->cache && rule->ttl.count() > 0;
  return rule;
}

std::uint64_t RuleSet::text_matches(std::string_view text) const {
  std::string found;
  for (const std::size_t index : with_text_pattern_) found += is_found_in(text, *patterns_[index].text) ? '1' : '0';
  return std::hash<std::string>()(found);
}

std::uint64_t RuleSet::proxysql_matches(std::string_view proxysql_text) const {
  std::string found = "p";
  for (const std::size_t index : with_proxysql_pattern_)
    found += is_found_in(proxysql_text, *patterns_[index].digest) ? '1' : '0';
  return std::hash<std::string>()(found);
}

}  // namespace cistern::rules
