#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "analysis/plan.hpp"
#include "cache/store.hpp"
#include "policy/state.hpp"
#include "rules/rule_set.hpp"
#include "stats/recorder.hpp"

namespace cistern::policy {

// Longer statements are relayed unread, and count as able to do anything.
inline constexpr std::size_t max_statement_size = 16'000'000;

// A plan with its rule, for one schema and one set of rules.
struct Planned {
  analysis::Plan plan;
  std::optional<rules::Rule> rule;             // Absent if none matches.
  std::array<invalidation::Tag, 3> flushes{};  // The tags of its rule, its digest and its database.
  bool written_by_server = false;              // An event or a login's code may write what it reads.
  bool refreshes_or_verifies = false;          // Its rule does. A plain hit then tests one flag.
  mutable bool question_refused = false;       // By the server, so it is not asked again.
  mutable int counts_due = 0;                  // How many more fills are to count their rows first.
  mutable stats::Meter meter;
  std::shared_ptr<const rules::RuleSet> rules;
  std::uint64_t rules_generation = 0;
  std::weak_ptr<const catalog::Schema> schema;

  [[nodiscard]] bool allows(analysis::Reason reason) const {
    return reason == analysis::Reason::none ||
           (reason == analysis::Reason::volatile_value && rule && rule->allow_volatile);
  }
  [[nodiscard]] std::optional<cache::Store::Pin> pin(cache::SnapshotTime snapshot,
                                                     const invalidation::Versions& versions) const {
    return rule->pin ? std::optional(cache::Store::Pin{snapshot.time + rule->lifetime(), &versions, rule->invalidate})
                     : std::nullopt;
  }
  // Why it is not cached, on any connection and at any moment.
  [[nodiscard]] analysis::Reason refusal() const {
    if (!allows(plan.bypass)) return plan.bypass;
    if (!rule) return analysis::Reason::no_rule;
    return rule->cache ? analysis::Reason::none : analysis::Reason::rule_says_no;
  }
};

// What the server fixed when it prepared a statement.
struct Origin {
  std::shared_ptr<const State> state;
  // PostgreSQL keeps the parameter and result types that it chose then, so only statements that were prepared against
  // the same columns share entries.
  std::uint64_t columns = 0;
  invalidation::Stamp planned_at{};
  bool outdated = false;  // It has run under other settings, and the server may have read it anew under those.
};

struct Statement {
  std::string_view text;  // Owned by the protocol's session.
  sql::Syntax syntax;
  sql::Scan scan;
  analysis::Reason unread = analysis::Reason::not_understood;  // Why the text is unknown, or `none`.
  bool needs_syntax = false;  // It cannot be read until the connection's syntax is known.
  std::optional<Origin> origin;

  std::shared_ptr<const Planned> planned;
  std::shared_ptr<const State> planned_in;
  // From just before the plan was last checked against the catalog. A reload that ends later may have outdated it.
  invalidation::Stamp planned_at{};
};

}  // namespace cistern::policy
