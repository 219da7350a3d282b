// What a DBA could do about the traffic that was counted.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "rules/rule_set.hpp"
#include "stats/counts.hpp"

namespace cistern::stats {

struct Advice {
  std::string kind;  // cache, unused_rule, n_plus_one or missing_index.
  std::optional<std::uint64_t> digest;
  std::string digest_text;
  std::string detail;
  std::optional<double> hit_rate;  // To expect, in per cent.
  std::uint64_t microseconds = 0;  // Of the database's time that is at stake.
  std::string statement;
};

// Roughly how many rows a table has.
using CountRows = std::function<std::uint64_t(const DigestKey& where, const catalog::Name& table)>;

// A digest gets at most one kind of advice. What has most at stake comes first.
std::vector<Advice> advise(const Report& report, const rules::RuleSet& rules, const CountRows& count_rows);

}  // namespace cistern::stats
