#include "pool/pins.hpp"

#include <algorithm>

#include "sql/lexer.hpp"

namespace cistern::pool {
namespace {

constexpr std::size_t max_objects = 64;
constexpr PinReasons listed_by_postgres{PinReason::temporary_object, PinReason::listen, PinReason::named_lock,
                                        PinReason::held_cursor, PinReason::prepared_statement};

std::string name_in(const HeldObject& object, std::span<const analysis::Parameter> parameters) {
  if (!object.parameter) return object.name;
  const bool is_text =
      *object.parameter < parameters.size() && parameters[*object.parameter].kind == analysis::Parameter::Kind::text;
  return is_text ? std::string(parameters[*object.parameter].bytes) : std::string();
}

}  // namespace

std::string_view name_of(PinReason reason) {
  using enum PinReason;
  switch (reason) {
    case temporary_object: return "temporary_table";
    case listen: return "listen";
    case named_lock: return "named_lock";
    case user_variable:
    case large_variable: return "user_variable";
    case held_cursor: return "held_cursor";
    case prepared_statement:
    case statement_overflow: return "prepared_statement";
    case table_lock:
    case read_lock:
    case backup_lock:
    case xa: return "table_lock";
    case next_transaction: return "next_transaction";
    case connection_id: return "connection_id";
    case unknown_code: return "unknown_code";
    case settings: return "settings";
    case other: break;
  }
  return "other";
}

PinReasons pins_made_by(const analysis::Plan& plan, policy::Verdict verdict, std::uint32_t results) {
  const std::vector<PinReasons>& so_far = plan.effects.pins_so_far;
  const bool was_cut_short = verdict != policy::Verdict::succeeded && results < so_far.size();
  PinReasons made = was_cut_short ? so_far[results] : plan.effects.pins;
  if (!may_have_run_unknown_code(plan, verdict)) made.remove({PinReason::unknown_code});
  if (changed_nothing(plan, verdict)) made.remove({PinReason::table_lock, PinReason::read_lock, PinReason::xa});
  return made;
}

void Pins::sent(const analysis::Effects& effects, std::span<const analysis::Parameter> parameters) {
  constexpr std::size_t longest_name = 200;
  for (const HeldObject& object : effects.held) {
    std::string name = name_in(object, parameters);
    // Other bytes may mean another name under the settings of the question.
    if (!sql::is_ascii(name) || name.size() > longest_name || objects_.size() >= max_objects) name.clear();
    objects_.insert({object.kind, std::move(name)});
  }
}

void Pins::answered(const analysis::Effects& effects, PinReasons made, policy::Verdict verdict) {
  if (verdict == policy::Verdict::not_run) made = made & askable();
  std::erase_if(objects_, [&](const HeldObject& object) { return !(reasons_ | made).has(object.kind); });
  reasons_.add(made);
  doubts_.add(made | effects.may_unpin);
  expects_release_ |= (effects.may_unpin & reasons_).any() || (made.any() && verdict != policy::Verdict::succeeded);
  // The next attempt to read them shows whether they are still too large.
  if (!effects.assigns.empty()) reasons_.remove({PinReason::large_variable});
  if (verdict != policy::Verdict::succeeded) return;

  release(effects.unpins);
  for (const std::string& name : effects.deallocated) release(HeldObject{PinReason::prepared_statement, name});
}

void Pins::release_if_drivers_reset(const analysis::Effects& effects) {
  constexpr PinReasons released{PinReason::listen, PinReason::named_lock, PinReason::held_cursor};
  if (!effects.resets_all || (effects.may_unpin & released) != released || effects.pins.any() || effects.may_begin)
    return;
  if (has(PinReason::unknown_code)) suspect_listed();
  reasons_.remove({PinReason::unknown_code, PinReason::connection_id});
}

void Pins::suspect_listed() {
  reasons_.add(listed_by_postgres);
  doubts_.add(listed_by_postgres);
  expects_release_ = true;
}

void Pins::asked() {
  doubts_ = {};
  expects_release_ = false;
}

void Pins::release(PinReasons reasons) {
  reasons_.remove(reasons);
  std::erase_if(objects_, [&](const HeldObject& object) { return reasons.has(object.kind); });
}

void Pins::release(const HeldObject& object) {
  if (object.name.empty() || objects_.erase(object) == 0) return;
  if (std::ranges::count(objects_, object.kind, &HeldObject::kind) == 0) reasons_.remove({object.kind});
}

PinReasons Pins::askable() const {
  if (engine_ == Engine::postgres) return listed_by_postgres;
  PinReasons named;
  for (const PinReason kind : {PinReason::temporary_object, PinReason::named_lock}) {
    if (!objects_.contains({kind})) named.add({kind});
  }
  return named;
}

}  // namespace cistern::pool
