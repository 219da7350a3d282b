// The rules file. Both functions throw `Mistake`, which names the file, the line and the cure.
#pragma once

#include <filesystem>
#include <string_view>

#include "rules/rule_set.hpp"

namespace cistern::rules {

// `file` is only for messages.
RuleSet parse_rules(std::string_view text, std::string_view file);

RuleSet load_rules(const std::filesystem::path& file);

}  // namespace cistern::rules
