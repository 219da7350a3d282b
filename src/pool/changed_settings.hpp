#pragma once

#include <set>
#include <string>

#include "analysis/plan.hpp"
#include "policy/verdict.hpp"
#include "pool/pooled_connection.hpp"

namespace cistern::pool {

// Which settings of a client have to be read from its connection before another can take its place.
class ChangedSettings {
 public:
  // Each returns false if a setting cannot be read back.
  bool sent(const analysis::Plan& plan, const PooledConnection& connection);
  bool answered(const analysis::Plan& plan, policy::Verdict verdict, const PooledConnection& connection);
  bool note_names(const analysis::Effects& effects, Flavour flavour);
  void mark_unsaved() { unsaved_ = true; }
  void saved() { unsaved_ = false; }

  [[nodiscard]] bool has_user_variables() const;
  [[nodiscard]] bool are_unsaved() const { return unsaved_; }
  // Those that have to be asked for by name: PostgreSQL's custom settings, and all of MySQL's, with its user variables.
  [[nodiscard]] const std::set<std::string>& names() const { return names_; }

 private:
  std::set<std::string> names_;
  bool unsaved_ = false;
};

}  // namespace cistern::pool
