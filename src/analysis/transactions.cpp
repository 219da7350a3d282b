#include <algorithm>

#include "analysis/statements.hpp"

namespace cistern::analysis {
namespace {

using Control = sql::TransactionControl;

void set_modes(const Control& control, Standing standing, Effects& effects) {
  effects.sets_transaction |= control.has_modes;
  if (standing == Standing::alone) {
    effects.isolation = control.isolation;
  } else {
    effects.hides_isolation |= control.isolation.has_value();
  }
}

void begin_transaction(const Control& control, const Scope& scope, Standing standing) {
  Effects& effects = scope.effects();
  effects.may_begin = true;
  effects.plain_begin = standing == Standing::alone;
  effects.uses_tables |= control.takes_snapshot;
  effects.takes_snapshot |= control.takes_snapshot;
  if (scope.mysql()) {
    effects.may_commit = true;
    // It ends LOCK TABLES, but not FLUSH TABLES WITH READ LOCK, which keeps no read from seeing what others see.
    effects.unlocks_tables |= scope.code.origin != Origin::routine;
    note_unpinned({PinReason::table_lock}, standing, effects);
  }
  set_modes(control, standing, effects);
}

void end_transaction(const Control& control, const Scope& scope, Standing standing) {
  Effects& effects = scope.effects();
  (control.verb == Control::Verb::commit ? effects.may_commit : effects.may_roll_back) = true;
  effects.may_begin |= control.chains;
  effects.ends |= scope.code.origin == Origin::client;
  effects.plain_end = standing == Standing::alone && !control.chains;
}

void note_step(const Control& control, PreparedTransaction::Step step, Standing standing, Findings& findings) {
  findings.plan.effects.may_commit = findings.plan.bound_to_literals = true;
  if (standing == Standing::alone) findings.plan.effects.prepared_transaction = {step, std::string(control.id)};
}

}  // namespace

void note_unpinned(PinReasons reasons, Standing standing, Effects& effects) {
  if (standing != Standing::uncertain) effects.unpins.add(reasons);
}

void analyse_transaction_control(const Control& control, const Scope& scope, Standing standing) {
  using enum Control::Verb;
  Findings& findings = scope.findings();
  Effects& effects = scope.effects();
  findings.bypass(Reason::side_effect);
  switch (control.verb) {
    case begin: return begin_transaction(control, scope, standing);
    case commit:
    case rollback: return end_transaction(control, scope, standing);
    case savepoint: effects.sets_savepoint = true; break;
    case release: break;
    case rollback_to: effects.may_roll_back = true; break;
    case set: effects.sets_next_transaction |= scope.mysql(); return set_modes(control, standing, effects);
    case set_global: findings.change_defaults(); [[fallthrough]];
    case set_session: effects.sets_transaction = true; return findings.change_state(StateChange::settings);
    case xa_start: effects.may_begin = true; return findings.pin_connection(PinReason::xa);
    case xa_end: effects.private_view = effects.bars_reads = true; break;
    case prepare:
      effects.may_roll_back = true;
      return note_step(control, PreparedTransaction::Step::prepare, standing, findings);
    case rollback_prepared:
      effects.may_roll_back |= scope.mysql();
      effects.ends |= scope.mysql();
      note_unpinned({PinReason::xa}, standing, effects);
      break;
    case commit_prepared:
      note_unpinned({PinReason::xa}, standing, effects);
      // What it did is known only to the session that prepared it.
      note_step(control, PreparedTransaction::Step::commit, standing, findings);
      findings.write_anywhere();
      findings.weaken(Atomicity::partial);
      if (!scope.mysql()) findings.redefine_everything();
  }
}

}  // namespace cistern::analysis
