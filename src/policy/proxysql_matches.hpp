#pragma once

#include <vector>

#include "policy/statement.hpp"

namespace cistern::policy {

// What the rules from ProxySQL are matched against.
std::string proxysql_text_of(const Statement& statement);

// Remembers which of ProxySQL's patterns a statement matches, by its text without the literals, so that a hit need not
// spell it again.
class ProxysqlMatches {
 public:
  std::uint64_t of(const Statement& statement, const rules::RuleSet& rules);
  // When the rules have changed.
  void clear() { known_.clear(); }

 private:
  struct Known {
    std::uint64_t text = 0;
    std::uint64_t matches = 0;
  };

  std::vector<Known> known_;
};

}  // namespace cistern::policy
