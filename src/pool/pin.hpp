#pragma once

#include <string_view>

#include "sql/plan.hpp"

namespace cistern::pool {

// Why a client cannot give its connection back. Of several reasons it keeps the one that lasts longest.
class Pin {
 public:
  void add(sql::PinReason reason) { reason_ = sql::longer_lasting(reason_, reason); }
  // After a statement has succeeded.
  void release_by(const sql::Effects& effects);

  [[nodiscard]] sql::PinReason reason() const { return reason_; }
  [[nodiscard]] bool is_set() const { return reason_ != sql::PinReason::none; }
  // As the console shows it.
  [[nodiscard]] std::string_view name() const;

 private:
  sql::PinReason reason_ = sql::PinReason::none;
};

}  // namespace cistern::pool
