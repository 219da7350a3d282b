#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "rules/mistake.hpp"
#include "rules/rule.hpp"

namespace re2 {
class RE2;
}

namespace cistern::rules {

inline constexpr std::size_t max_rules = 10'000;

// Says which key of which rule is at fault, so that a file's reader can add the line.
class InvalidRule : public Mistake {
 public:
  InvalidRule(std::size_t index, std::string_view key, const std::string& message)
      : Mistake(message), index_(index), key_(key) {}

  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] std::string_view key() const { return key_; }

 private:
  std::size_t index_;
  std::string_view key_;  // A literal.
};

// Checked rules, in order. It never changes, so any thread may read it.
class RuleSet {
 public:
  RuleSet() = default;
  // Throws `InvalidRule`.
  explicit RuleSet(std::vector<Rule> rules);

  // The first enabled rule that matches, or null. It lives as long as this set.
  [[nodiscard]] const Rule* match(const Subject& subject) const;

  [[nodiscard]] const std::vector<Rule>& rules() const { return rules_; }

 private:
  std::vector<Rule> rules_;
  std::vector<std::shared_ptr<const re2::RE2>> patterns_;  // One for each rule; null where it has none.
};

}  // namespace cistern::rules
