// What a DBA could do about the traffic that was counted.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "rules/rule_set.hpp"
#include "stats/counts.hpp"
#include "stats/mismatches.hpp"

namespace cistern::stats {

struct Advice {
  enum class Target : std::uint8_t { console, database };

  std::string kind;
  std::optional<std::uint64_t> digest;
  std::string digest_text;
  std::string detail;
  std::string cure;
  std::uint64_t microseconds = 0;  // Of the database's time that is at stake.
  std::string statement;           // That applies the cure, if one does.
  Target target = Target::console;
  std::optional<double> hit_rate;  // To expect, in per cent.
  std::optional<std::uint64_t> write_digest;
};

// What advice rests on.
struct Evidence {
  const Report& report;
  const rules::RuleSet& rules;
  std::vector<Mismatch> mismatches;
  // Roughly how many rows a table has.
  std::function<std::uint64_t(const DigestKey& where, const catalog::Name& table)> count_rows;
  // Whether the catalogs that are loaded show that no table or view has this name.
  std::function<bool(const std::string& table)> is_missing;
};

// Answers that differed come first, and then the largest loss.
std::vector<Advice> advise(const Evidence& evidence);

// What to do about the refills that a writer has caused.
std::string eviction_cure(const DigestCounts& read, const Refills& refills, const DigestCounts* write);
// For a writer that is no statement, or one that is no longer counted.
std::string_view describe(invalidation::Writer writer);
// Absent for a writer that is no statement.
std::optional<std::uint64_t> digest_of(invalidation::Writer writer);

}  // namespace cistern::stats
