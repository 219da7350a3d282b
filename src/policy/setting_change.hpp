#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/plan.hpp"
#include "policy/named_settings.hpp"

namespace cistern::policy {

// What one execution of a `SessionStatement::Kind::setting` does, now that its parameters are known.
struct SettingChange {
  // How long its changes last in a PostgreSQL transaction that commits.
  enum class Lasts : std::uint8_t { session, transaction, partly };
  struct Custom {
    std::string name;  // Empty for RESET ALL.
    NamedSettings::Value value;
    NamedSettings::Lifetime lifetime;
  };

  bool moves = false;          // It leads to another `State`.
  bool is_lone_reset = false;  // Its only assignment is RESET ALL.
  bool names_application = false;
  Lasts lasts = Lasts::session;
  std::vector<Custom> custom;
  std::string key;       // The part of its text and parameters that its reply and its path depend on.
  std::string replaces;  // If it only gives placeholders new values for the session: their names.
  // For each column of set_config()'s result, the value if the key leaves it out.
  std::vector<std::optional<std::string>> returned;
};

// Absent if a name or a value cannot be read.
std::optional<SettingChange> read_change(const analysis::Plan& plan, const sql::Scan& scan,
                                         std::span<const analysis::Parameter> parameters,
                                         const catalog::Schema& schema);

}  // namespace cistern::policy
