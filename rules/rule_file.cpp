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
    case Kind::share:
      if (const auto* real = std::get_if<double>(&entry.value)) return *real;
      if (const auto* number = std::get_if<std::int64_t>(&entry.value)) return static_cast<double>(*number);
      throw expected("a number from 0 to 1 without quotes");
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

std::vector<std::string> to_table_names(const Entry& entry) {
  std::vector<std::string> names;
  if (const auto* list = std::get_if<std::vector<std::string>>(&entry.value)) {
    names = *list;
  } else {
    const auto* text = std::get_if<std::string>(&entry.value);
    names = {text != nullptr ? *text : std::string()};
  }
  if (std::ranges::any_of(names, &std::string::empty))
    throw Mistake(entry.place + ": write a list of quoted names, as in " + entry.key + R"( = ["audit.log"])");
  return names;
}

RoutineDeclaration to_declaration(const Section& section) {
  RoutineDeclaration routine;
  for (const Entry& entry : section.entries) {
    if (entry.key == "reads" || entry.key == "writes") {
      (entry.key == "reads" ? routine.reads : routine.writes) = to_table_names(entry);
    } else if (entry.key != "name") {
      throw Mistake(entry.place + ": " +
                    unknown("key", entry.key, std::array<std::string_view, 3>{"name", "reads", "writes"}));
    } else if (const auto* text = std::get_if<std::string>(&entry.value)) {
      routine.name = *text;
    }
  }
  if (routine.name.empty() || routine.name.find('(') != std::string::npos)
    throw Mistake(section.place +
                  R"(: give the routine's name without its arguments, as in name = "audit.log_change")");
  return routine;
}

std::vector<RoutineDeclaration> to_declarations(const std::vector<Section>& sections) {
  constexpr std::size_t max_declarations = 1000;
  std::vector<RoutineDeclaration> routines;
  for (const Section& section : sections) {
    if (routines.size() == max_declarations) throw Mistake(section.place + ": at most 1,000 routines can be declared");
    RoutineDeclaration routine = to_declaration(section);
    if (std::ranges::count(routines, routine.name, &RoutineDeclaration::name) > 0)
      throw Mistake(section.place + ": the routine " + quote(routine.name) + " is declared twice");
    routines.push_back(std::move(routine));
  }
  return routines;
}

[[noreturn]] void refuse_top_level(const Entry& entry) {
  if (entry.key == "rule") throw Mistake(entry.place + ": start each rule with a line [[rule]]");
  if (std::ranges::count(fields(), entry.key, &Field::key) > 0) {
    throw Mistake(entry.place + ": " + entry.key + " belongs to a rule; put a line [[rule]] above it");
  }
  throw Mistake(entry.place + ": " +
                unknown("key", entry.key, std::array<std::string_view, 4>{"rule", "routine", "hints", "version"}));
}

}  // namespace

RuleSet parse_rules(std::string_view text, std::string_view file) {
  const Document document = parse_document(text, file, "rule", "routine");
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
    return RuleSet(std::move(rules), hints, to_declarations(document.second_sections));
  } catch (const InvalidRule& invalid) {
    const Section& section = document.sections[invalid.index()];
    const auto entry = std::ranges::find(section.entries, invalid.key(), &Entry::key);
    throw Mistake((entry == section.entries.end() ? section.place : entry->place) + ": " + invalid.what());
  }
}

RuleSet load_rules(const std::filesystem::path& file) { return parse_rules(read_file(file), file.string()); }

}  // namespace cistern::rules
