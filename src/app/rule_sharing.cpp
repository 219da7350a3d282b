#include "app/rule_sharing.hpp"

#include <spdlog/spdlog.h>

#include "protocol/crypto.hpp"
#include "rules/rewrite.hpp"
#include "rules/rule_file.hpp"

namespace cistern::app {

void RuleSharing::exchange() {
  constexpr std::chrono::milliseconds look_interval{700};
  const auto write = [](const admin::RuleManager::Rules& rules) {
    return rules::rewrite_rules("version = 1\n", *rules);
  };
  const auto read = [](const std::string& text) {
    return std::make_shared<const rules::RuleSet>(rules::parse_rules(text, "the rules in Redis"));
  };
  try {
    const auto changes = rule_manager_.unshared(version_.empty());
    const auto now = std::chrono::steady_clock::now();
    if (!changes && now < next_look_) return;
    next_look_ = now + look_interval;
    std::optional<fleet::SharedRules> offer;
    if (changes)
      offer = {protocol::to_base64(protocol::random_bytes(12)), write(changes->base), write(changes->edited)};
    const std::optional<fleet::SharedRules> there = hub_.exchange_rules(version_, offer);
    if (!there) return;
    version_ = there->version;
    if (offer && offer->version == version_) rule_manager_.mark_shared(*changes);
    if (!there->edited.empty()) rule_manager_.adopt({read(there->base), read(there->edited)});
  } catch (const rules::Mistake& mistake) {
    spdlog::error("cannot share rules with the fleet: {}", mistake.what());
  }
}

}  // namespace cistern::app
