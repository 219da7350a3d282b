#include "rules/rule_file.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "rules/document.hpp"
#include "rules/fields.hpp"

namespace cistern::rules {
namespace {

Value to_value(const Entry& entry, const Field& target) {
  const auto* boolean = std::get_if<bool>(&entry.value);
  const auto* text = std::get_if<std::string>(&entry.value);
  const auto* list = std::get_if<std::vector<std::string>>(&entry.value);
  const auto expected = [&](const std::string& what) {
    return Mistake("write " + what + ", as in " + entry.key + " = " + std::string(target.example));
  };
  switch (target.kind) {
    case Kind::boolean:
      if (boolean != nullptr) return *boolean;
      throw expected("true or false without quotes");
    case Kind::number:
      if (const auto* number = std::get_if<std::int64_t>(&entry.value)) return *number;
      throw expected("a whole number without quotes");
    case Kind::list:
      if (list != nullptr) return *list;
      if (text != nullptr) return std::vector{*text};
      throw expected("a list of quoted names");
    case Kind::text: break;
  }
  if (text != nullptr) return *text;
  throw expected("one value in quotes");
}

Rule to_rule(const Section& section) {
  Rule rule;
  for (const Entry& entry : section.entries) {
    const Field target = at(entry.place, [&] { return field(entry.key); });
    at(entry.place + ": " + entry.key, [&] { target.set(rule, to_value(entry, target)); });
  }
  return rule;
}

[[noreturn]] void refuse_top_level(const Entry& entry) {
  if (entry.key == "rule") throw Mistake(entry.place + ": start each rule with a line [[rule]]");
  if (std::ranges::count(fields(), entry.key, &Field::key) > 0) {
    throw Mistake(entry.place + ": " + entry.key + " belongs to a rule; put a line [[rule]] above it");
  }
  throw Mistake(entry.place + ": " +
                unknown("key", entry.key, std::array<std::string_view, 3>{"rule", "hints", "version"}));
}

}  // namespace

RuleSet parse_rules(std::string_view text, std::string_view file) {
  const Document document = parse_document(text, file, "rule");
  bool hints = true;
  for (const Entry& entry : document.entries) {
    if (entry.key != "hints") refuse_top_level(entry);
    if (!std::holds_alternative<bool>(entry.value))
      throw Mistake(entry.place + ": write hints = true or hints = false");
    hints = std::get<bool>(entry.value);
  }
  std::vector<Rule> rules(document.sections.size());
  std::ranges::transform(document.sections, rules.begin(), to_rule);
  try {
    return RuleSet(std::move(rules), hints);
  } catch (const InvalidRule& invalid) {
    const Section& section = document.sections[invalid.index()];
    const auto entry = std::ranges::find(section.entries, invalid.key(), &Entry::key);
    throw Mistake((entry == section.entries.end() ? section.place : entry->place) + ": " + invalid.what());
  }
}

RuleSet load_rules(const std::filesystem::path& file) { return parse_rules(read_file(file), file.string()); }

}  // namespace cistern::rules
