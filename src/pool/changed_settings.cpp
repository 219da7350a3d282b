#include "pool/changed_settings.hpp"

#include "pool/mysql/settings.hpp"

namespace cistern::pool {

bool ChangedSettings::sent(const analysis::Plan& plan, const PooledConnection& connection) {
  const analysis::Effects& effects = plan.effects;
  const bool is_as_after_reset = !connection.settings && !unsaved_ && connection.reset_loss == ResetLoss::nothing;
  if (effects.state == analysis::StateChange::reset && is_as_after_reset) return true;
  if (effects.state != analysis::StateChange::none || !effects.sets.empty() || effects.sets_application_name)
    unsaved_ = true;
  if (connection.flavour == Flavour::postgres) return note_names(effects, connection.flavour);
  // It may drop the current database.
  if (plan.change && plan.change->anything) unsaved_ = true;
  return true;
}

bool ChangedSettings::answered(const analysis::Plan& plan, bool succeeded, const PooledConnection& connection) {
  if (connection.flavour == Flavour::postgres) return true;
  // A lone SET that fails has set nothing, and may name a variable that does not exist.
  const bool may_have_set = succeeded || !plan.user_code.empty() || plan.bypass == analysis::Reason::several_statements;
  return !may_have_set || note_names(plan.effects, connection.flavour);
}

bool ChangedSettings::note_names(const analysis::Effects& effects, Flavour flavour) {
  constexpr std::size_t max_names = 128;
  bool all_noted = true;
  for (const std::string& name : effects.sets) {
    if (policy::is_plain_setting_name(name) && names_.size() < max_names) {
      names_.insert(name);
    } else {
      all_noted = false;
    }
  }
  if (flavour == Flavour::postgres || effects.state == analysis::StateChange::none) return all_noted;
  if (effects.sets_role) names_.insert(mysql::role_setting);
  if (effects.sets_transaction) {
    const std::string prefix = flavour == Flavour::mariadb ? "tx_" : "transaction_";
    names_.insert({prefix + "isolation", prefix + "read_only"});
  }
  return all_noted;
}

}  // namespace cistern::pool
