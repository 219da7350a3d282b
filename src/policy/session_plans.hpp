#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "analysis/effects.hpp"

namespace cistern::policy {

// The plans that PostgreSQL keeps inside the routines that one session has run. Each has its literals as they were read
// under the settings of its first run. A `meaning` is that of a `State`.
class SessionPlans {
 public:
  enum class Fit : std::uint8_t {
    suits,
    doubtful,  // Code that is not understood may have made some under other settings. Discarding them settles it.
    differs,   // They give other answers than new ones would, as they do without Cistern.
  };

  // `meaning` is absent if the state was not known.
  void ran(const analysis::Effects& effects, std::optional<std::uint64_t> meaning) {
    if (!meaning || effects.state == analysis::StateChange::unknowable) {
      fit_ = std::max(fit_, Fit::doubtful);
    } else if (effects.mixes_plans) {
      fit_ = Fit::differs;
    }
    if (meaning && meaning_.value_or(*meaning) != *meaning) fit_ = Fit::differs;
    if (meaning) meaning_ = meaning;
  }
  void discarded() {
    fit_ = Fit::suits;
    meaning_.reset();
    ++discards_;
  }

  [[nodiscard]] Fit fit(std::uint64_t meaning) const {
    return meaning_.value_or(meaning) == meaning ? fit_ : Fit::differs;
  }
  // Those from before a discard may live on in other pooled connections.
  [[nodiscard]] std::uint64_t discards() const { return discards_; }

 private:
  Fit fit_ = Fit::suits;
  std::optional<std::uint64_t> meaning_;
  std::uint64_t discards_ = 0;
};

}  // namespace cistern::policy
