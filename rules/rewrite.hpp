#pragma once

#include <string>
#include <string_view>

#include "rules/rule_set.hpp"

namespace cistern::rules {

// The text of a rules file that holds `rules`, made by editing `old_text` as little as it can. Every comment is kept,
// also those of a rule that is gone. Throws `Mistake` if the result would not read back as `rules`.
std::string rewrite_rules(std::string_view old_text, const RuleSet& rules);

}  // namespace cistern::rules
