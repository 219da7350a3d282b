#pragma once

#include <cstdint>

#include "analysis/plan.hpp"

namespace cistern::policy {

// What the server's answer shows of a relayed text.
enum class Verdict : std::uint8_t {
  succeeded,
  failed,
  undone,   // Its first statement failed, and the server took back what one atomic statement can do.
  not_run,  // It was refused or skipped before any of it ran.
};

inline bool changed_nothing(const analysis::Plan& plan, Verdict verdict) {
  return verdict == Verdict::not_run || (verdict == Verdict::undone && plan.atomicity == analysis::Atomicity::atomic);
}

// MySQL: a lone SET that fails has set nothing, and may name a variable that does not exist.
inline bool may_have_set_variables(const analysis::Plan& plan, Verdict verdict) {
  return verdict == Verdict::succeeded || !plan.user_code.empty() || plan.atomicity != analysis::Atomicity::atomic ||
         plan.bypass == analysis::Reason::several_statements;
}

// Whether the code that the analysis could not follow may have run. A refusal shows that a name which the catalog lacks
// does not exist either.
inline bool may_have_run_unknown_code(const analysis::Plan& plan, Verdict verdict) {
  return verdict != Verdict::not_run && (verdict != Verdict::undone || !plan.has_unresolved_name);
}

}  // namespace cistern::policy
