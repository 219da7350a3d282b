#pragma once

#include "rules/rule_set.hpp"

namespace cistern::rules {

class Conflict : public Mistake {
 public:
  using Mistake::Mistake;
};

// Applies two sets of changes to `base`, rule by rule and key by key. Throws `Conflict` where they disagree.
RuleSet merge(const RuleSet& base, const RuleSet& ours, const RuleSet& theirs);

}  // namespace cistern::rules
