#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "rules/mistake.hpp"
#include "rules/routine_declaration.hpp"
#include "rules/rule.hpp"

namespace re2 {
class RE2;
}

namespace cistern::rules {

inline constexpr std::size_t max_rules = 10'000;
// What a read that only a hint caches is counted under.
inline constexpr std::string_view hint_rule = "(hint)";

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
  explicit RuleSet(std::vector<Rule> rules, bool hints = true, std::vector<RoutineDeclaration> routines = {});

  // The settings for a read: those of the first enabled rule that matches, as a chain or a hint amends them.
  [[nodiscard]] std::optional<Rule> match(const Subject& subject) const;
  // Statements of one digest match alike if this is equal for their texts.
  [[nodiscard]] std::uint64_t text_matches(std::string_view text) const;
  // Likewise. ProxySQL's spelling keeps spacing and the length of a short list, so it differs within a digest.
  [[nodiscard]] std::uint64_t proxysql_matches(std::string_view proxysql_text) const;

  [[nodiscard]] const std::vector<Rule>& rules() const { return rules_; }
  [[nodiscard]] const Rule* find(std::string_view name) const;
  // Whether comments in statements may ask for caching.
  [[nodiscard]] bool hints() const { return hints_; }
  [[nodiscard]] const std::vector<RoutineDeclaration>& routines() const { return routines_; }
  [[nodiscard]] bool has_text_patterns() const { return !with_text_pattern_.empty(); }
  [[nodiscard]] bool has_proxysql_patterns() const { return !with_proxysql_pattern_.empty(); }
  // Whether a statement's text has a say in its rule, beyond its digest and its hints.
  [[nodiscard]] bool reads_texts() const { return reads_texts_; }

  bool operator==(const RuleSet& other) const {
    return rules_ == other.rules_ && hints_ == other.hints_ && routines_ == other.routines_;
  }

 private:
  // Null where a rule has none.
  struct Patterns {
    std::shared_ptr<const re2::RE2> digest;
    std::shared_ptr<const re2::RE2> text;
  };

  [[nodiscard]] bool matches(std::size_t index, const Subject& subject, std::string_view compact_text) const;
  [[nodiscard]] std::optional<Rule> match_rules(const Subject& subject) const;

  std::vector<Rule> rules_;
  bool hints_ = true;
  std::vector<RoutineDeclaration> routines_;
  std::vector<Patterns> patterns_;
  std::vector<std::size_t> with_text_pattern_;
  std::vector<std::size_t> with_proxysql_pattern_;
  bool reads_texts_ = false;
};

// Whether an item of a rule's `tables` means this `schema.name`.
bool names_table(std::string_view wanted, std::string_view qualified);

}  // namespace cistern::rules
