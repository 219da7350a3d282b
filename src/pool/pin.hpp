#pragma once

#include <string_view>

#include "analysis/plan.hpp"

namespace cistern::pool {

// Why a client cannot give its connection back. Of several reasons it keeps the one that lasts longest.
class Pin {
 public:
  void add(analysis::PinReason reason) { reason_ = analysis::longer_lasting(reason_, reason); }
  // After a statement has succeeded.
  void release_by(const analysis::Effects& effects);

  [[nodiscard]] analysis::PinReason reason() const { return reason_; }
  [[nodiscard]] bool is_set() const { return reason_ != analysis::PinReason::none; }
  // As the console shows it.
  [[nodiscard]] std::string_view name() const;

 private:
  analysis::PinReason reason_ = analysis::PinReason::none;
};

}  // namespace cistern::pool
