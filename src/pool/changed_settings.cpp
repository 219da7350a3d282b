#include "pool/changed_settings.hpp"

#include "pool/mysql/settings.hpp"

namespace cistern::pool {
namespace {

constexpr std::size_t max_names = 128;

}  // namespace

bool ChangedSettings::sent(const analysis::Plan& plan, const PooledConnection& connection) {
  const analysis::Effects& effects = plan.effects;
  const bool is_as_after_reset = !connection.settings && !unsaved_ && connection.reset_loss == ResetLoss::nothing;
  if (effects.state == analysis::StateChange::reset && is_as_after_reset) return true;
  if (effects.state != analysis::StateChange::none || !effects.sets.empty() || !effects.assigns.empty() ||
      effects.sets_application_name)
    unsaved_ = true;
  if (connection.flavour == Flavour::postgres) return note_names(effects, connection.flavour);
  // It may drop the current database.
  if (plan.change && plan.change->anything) unsaved_ = true;
  return true;
}

bool ChangedSettings::answered(const analysis::Plan& plan, policy::Verdict verdict,
                               const PooledConnection& connection) {
  if (connection.flavour == Flavour::postgres) return true;
  // A statement that fails may have assigned some first.
  for (const std::string& name : plan.effects.assigns) {
    if (names_.size() >= max_names && !names_.contains(name)) return false;
    names_.insert(name);
  }
  return !may_have_set_variables(plan, verdict) || note_names(plan.effects, connection.flavour);
}

bool ChangedSettings::has_user_variables() const {
  const auto first = names_.lower_bound("@");
  return first != names_.end() && first->starts_with('@');
}

bool ChangedSettings::note_names(const analysis::Effects& effects, Flavour flavour) {
  bool all_noted = true;
  for (const std::string& name : effects.sets) {
    if (policy::is_plain_setting_name(name) && (names_.size() < max_names || names_.contains(name))) {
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
