// What is counted, for a digest, a rule or a whole thread. Nothing here holds a literal.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/evictions.hpp"
#include "analysis/plan.hpp"
#include "cache/entry.hpp"
#include "stats/misses.hpp"

namespace cistern::stats {

enum class Outcome : std::uint8_t {
  hit,
  merged,  // Answered by another client's query.
  miss,    // Ran, and was stored.
  bypass,
  stale,  // Past its TTL, as a rule allows.
};

struct Traffic {
  std::uint64_t calls = 0;
  std::uint64_t rows = 0;
  std::uint64_t bytes = 0;
  std::uint64_t microseconds = 0;  // That the database took, or for an answer from the cache had taken.

  Traffic& operator+=(const Traffic& other) {
    calls += other.calls;
    rows += other.rows;
    bytes += other.bytes;
    microseconds += other.microseconds;
    return *this;
  }
  friend Traffic operator+(Traffic left, const Traffic& right) { return left += right; }
};

struct Counts {
  std::array<Traffic, 5> by_outcome{};
  std::uint64_t verified = 0;  // Bypasses that would have been hits.

  Traffic& operator[](Outcome outcome) { return by_outcome[static_cast<std::size_t>(outcome)]; }
  const Traffic& operator[](Outcome outcome) const { return by_outcome[static_cast<std::size_t>(outcome)]; }
  [[nodiscard]] Traffic served() const {
    return (*this)[Outcome::hit] + (*this)[Outcome::merged] + (*this)[Outcome::stale];
  }
  [[nodiscard]] Traffic relayed() const { return (*this)[Outcome::miss] + (*this)[Outcome::bypass]; }
  [[nodiscard]] Traffic all() const { return served() + relayed(); }
  Counts& operator+=(const Counts& other);
};

// What Cistern sent on its clients' connections beside the statements that it relayed at once.
struct AddedStatements {
  std::uint64_t own = 0;
  std::uint64_t sent_later = 0;  // They had been answered locally.
};

struct Totals : Counts {
  std::array<std::uint64_t, analysis::reason_count> by_reason{};
  // These two only for a whole thread.
  std::uint64_t local_answers = 0;
  AddedStatements added;

  [[nodiscard]] std::uint64_t count_of(analysis::Reason reason) const {
    return by_reason.at(static_cast<std::size_t>(reason));
  }
  // The statements that the database did not get, less those that it got in addition.
  [[nodiscard]] std::int64_t net_spared(std::uint64_t monitor_statements) const {
    return static_cast<std::int64_t>(served().calls + local_answers - added.sent_later - added.own -
                                     monitor_statements);
  }
  Totals& operator+=(const Totals& other);
};

struct Histogram {
  static constexpr std::array<std::uint64_t, 11> bounds{
      100, 250, 500, 1000, 2500, 10'000, 25'000, 100'000, 250'000, 1'000'000, 10'000'000};  // In microseconds.

  std::array<std::uint64_t, bounds.size() + 1> counts{};
  std::uint64_t sum = 0;

  void add(std::uint64_t microseconds) {
    ++counts[std::ranges::lower_bound(bounds, microseconds) - bounds.begin()];
    sum += microseconds;
  }
  Histogram& operator+=(const Histogram& other);
};

struct Latencies {
  Histogram database;  // Of relayed statements.
  Histogram waiting;   // Inside Cistern, of statements that had to.
};

// Whose statements these are. All is empty in the one that stands for those that had no room.
struct DigestKey {
  std::uint64_t digest = 0;
  std::string backend;
  std::string database;
  std::string user;

  auto operator<=>(const DigestKey&) const = default;
};

// Times that a result was followed by one run of another query for each of its rows.
struct Loop {
  std::uint64_t child = 0;
  std::uint64_t loops = 0;
  std::uint64_t repeats = 0;
};

struct DigestCounts : Totals {
  cache::Instant last_seen;
  std::uint64_t digest = 0;
  cache::Instant first_seen;
  std::uint64_t affected = 0;
  std::uint64_t full_evictions = 0;    // Calls that could have changed anything.
  std::uint64_t fastest = UINT64_MAX;  // In microseconds, on the database.
  std::uint64_t slowest = 0;
  std::string text;
  std::string proxysql_text;
  std::string rule;  // That matched it last.
  Misses misses;
  analysis::Reason last_bypass = analysis::Reason::none;
  cache::Instant last_bypassed;

  // From its last plan.
  analysis::Reason plan_bypass = analysis::Reason::none;
  analysis::Obstacle obstacle;
  analysis::Evictions evictions;
  std::vector<std::string> tables;
  bool has_row_keys = false;

  // For advice.
  std::uint64_t would_hit = 0;  // Reads without a rule that one would have made hits.
  std::uint64_t last_rows = 0;
  std::uint64_t long_results = 0;
  std::vector<Loop> loops;
  std::vector<analysis::Filter> unindexed_filters;

  // Why its last call was not cached, or `none`.
  [[nodiscard]] analysis::Reason last_reason() const {
    return last_bypassed == last_seen ? last_bypass : analysis::Reason::none;
  }
  // Null if there are too many.
  Loop* loop_with(std::uint64_t child);
  DigestCounts& operator+=(const DigestCounts& other);
};

struct TableKey {
  std::string backend;
  std::string database;  // Empty on MySQL, where it is part of the name.
  std::string name;

  auto operator<=>(const TableKey&) const = default;
};

// A copy of what one thread has counted, or the sum of several.
struct Report {
  Totals totals;  // Never reset.
  std::map<DigestKey, DigestCounts> digests;
  std::map<std::string, Counts> rules;
  std::map<TableKey, std::uint64_t> invalidations;

  Report& operator+=(const Report& other);
};

}  // namespace cistern::stats
