#pragma once

#include <set>
#include <span>
#include <string_view>

#include "analysis/plan.hpp"
#include "policy/verdict.hpp"

namespace cistern::pool {

using analysis::HeldObject;
using analysis::PinReason;
using analysis::PinReasons;

// As the console shows it.
std::string_view name_of(PinReason reason);

// Those that a text may have left, by the server's answer. It skips what follows a statement that fails.
PinReasons pins_made_by(const analysis::Plan& plan, policy::Verdict verdict, std::uint32_t results);

// Why a client cannot give its connection back.
//
// A statement's text does not show whether a lock was granted, or a table dropped. So where the server can say what the
// session holds, any doubt adds the reason, and the server's answer takes it away.
class Pins {
 public:
  explicit Pins(Engine engine) : engine_(engine) {}

  void add(PinReason reason) { reasons_.add({reason}); }
  void sent(const analysis::Effects& effects, std::span<const analysis::Parameter> parameters);
  void answered(const analysis::Effects& effects, PinReasons made, policy::Verdict verdict);
  // asyncpg and Npgsql spell out DISCARD ALL, to keep their prepared statements.
  void release_if_drivers_reset(const analysis::Effects& effects);
  // PostgreSQL: adds each reason that the server can be asked about, until it has been.
  void suspect_listed();

  [[nodiscard]] bool any() const { return reasons_.any(); }
  [[nodiscard]] bool has(PinReason reason) const { return reasons_.has(reason); }
  // Of the one that is hardest to end. Empty if there is none.
  [[nodiscard]] std::string_view name() const { return any() ? name_of(reasons_.first()) : std::string_view(); }

  // The reasons to ask the server about. None while another reason would keep the connection anyway.
  [[nodiscard]] PinReasons doubts() const { return (reasons_ - askable()).any() ? PinReasons() : doubts_ & reasons_; }
  // Whether a statement has probably ended one.
  [[nodiscard]] bool expects_release() const { return expects_release_ && doubts().any(); }
  [[nodiscard]] const std::set<HeldObject>& objects() const { return objects_; }
  // Call when the questions are sent, and then one of the other two for what the server says is gone.
  void asked();
  void release(PinReasons reasons);
  void release(const HeldObject& object);

 private:
  [[nodiscard]] PinReasons askable() const;

  Engine engine_;
  PinReasons reasons_;
  PinReasons doubts_;
  std::set<HeldObject> objects_;  // MySQL.
  bool expects_release_ = false;
};

}  // namespace cistern::pool
