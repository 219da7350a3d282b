#include "rules/merge.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "rules/fields.hpp"

namespace cistern::rules {
namespace {

using Index = std::map<std::string_view, const Rule*>;
using Order = std::vector<std::string_view>;

Index index_of(const RuleSet& rules) {
  Index index;
  for (const Rule& rule : rules.rules()) index[rule.name] = &rule;
  return index;
}

std::optional<Rule> look_up(const Index& index, std::string_view name) {
  const auto found = index.find(name);
  return found == index.end() ? std::nullopt : std::optional(*found->second);
}

// Null if both changed it, and differently.
template <typename Item>
const Item* pick(const Item& base, const Item& ours, const Item& theirs) {
  if (ours == base || ours == theirs) return &theirs;
  return theirs == base ? &ours : nullptr;
}

std::optional<Rule> merge_rule(std::string_view name, const std::optional<Rule>& base, const std::optional<Rule>& ours,
                               const std::optional<Rule>& theirs) {
  if (const auto* whole = pick(base, ours, theirs)) return *whole;
  if (!base) throw Conflict("both added a rule " + quote(name));
  if (!ours || !theirs) throw Conflict("one changed rule " + quote(name) + " and the other removed it");
  Rule merged;
  for (const Field& each : fields()) {
    const std::array values{each.get(*base), each.get(*ours), each.get(*theirs)};
    const Value* value = pick(values[0], values[1], values[2]);
    if (value == nullptr) throw Conflict("both changed " + std::string(each.key) + " of rule " + quote(name));
    each.set(merged, *value);
  }
  return merged;
}

}  // namespace

RuleSet merge(const RuleSet& base, const RuleSet& ours, const RuleSet& theirs) {
  if (const RuleSet* whole = pick(base, ours, theirs)) return *whole;
  const std::array indexes{index_of(base), index_of(ours), index_of(theirs)};
  const auto common_order = [&](const RuleSet& rules) {
    Order order;
    for (const Rule& rule : rules.rules()) {
      if (std::ranges::all_of(indexes, [&](const Index& index) { return index.contains(rule.name); }))
        order.push_back(rule.name);
    }
    return order;
  };
  const std::array orders{common_order(base), common_order(ours), common_order(theirs)};
  const Order* const order = pick(orders[0], orders[1], orders[2]);
  if (order == nullptr) throw Conflict("both changed the order of the rules");
  const auto [leading, other] = order == &orders[1] ? std::pair(&ours, &theirs) : std::pair(&theirs, &ours);

  // A rule that only the other side has goes before the rule that it precedes there.
  Order names;
  for (const Rule& rule : leading->rules()) names.push_back(rule.name);
  auto next = names.end();
  for (const Rule& rule : std::views::reverse(other->rules())) {
    const auto found = std::ranges::find(names, rule.name);
    next = found == names.end() ? names.insert(next, rule.name) : found;
  }
  std::vector<Rule> merged;
  for (const std::string_view name : names) {
    auto rule = merge_rule(name, look_up(indexes[0], name), look_up(indexes[1], name), look_up(indexes[2], name));
    if (rule) merged.push_back(std::move(*rule));
  }
  return RuleSet(std::move(merged), ours.hints() == base.hints() ? theirs.hints() : ours.hints(),
                 ours.routines() == base.routines() ? theirs.routines() : ours.routines());
}

}  // namespace cistern::rules
