#pragma once

#include <set>
#include <string>

#include "analysis/plan.hpp"
#include "catalog/schema.hpp"
#include "protocol/engine.hpp"

namespace cistern::policy {

// The tables that the server writes by itself. No session carries those writes, so only a change feed shows them.
class ServerWrites {
 public:
  ServerWrites() = default;
  ServerWrites(const catalog::Schema& schema, Engine engine);

  [[nodiscard]] bool reach(const analysis::Plan& read) const;

 private:
  std::set<std::string> tables_;
  bool anywhere_ = false;
};

}  // namespace cistern::policy
