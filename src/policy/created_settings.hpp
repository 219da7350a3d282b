#pragma once

#include <set>
#include <string>

#include "policy/named_settings.hpp"
#include "policy/setting_change.hpp"

namespace cistern::policy {

// The PostgreSQL custom settings that a session has named in set_config() or SET. Each exists on its connection from
// then on, empty in place of NULL, whatever became of the statement and its transaction.
class CreatedSettings {
 public:
  void add(const SettingChange& change) {
    for (const SettingChange::Custom& each : change.custom) {
      if (each.name.empty() || names_.contains(each.name)) continue;
      names_.size() < NamedSettings::max_names ? void(names_.insert(each.name)) : add_unnamed();
    }
  }
  void add_unnamed() { has_unnamed_ = true; }

  [[nodiscard]] const std::set<std::string>& names() const { return names_; }
  // Whether there are others, whose names a statement computed.
  [[nodiscard]] bool has_unnamed() const { return has_unnamed_; }

 private:
  std::set<std::string> names_;
  bool has_unnamed_ = false;
};

}  // namespace cistern::policy
