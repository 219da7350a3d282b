#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cistern::rules {

struct Rule {
  std::string name;

  // Matchers. All that are given must match.
  std::optional<std::uint64_t> digest;
  std::optional<std::string> pattern;  // RE2, searched for in the digest text.
  std::vector<std::string> tables;     // `name` or `schema.name`; matches a read of any of them.
  std::optional<std::string> user;
  std::optional<std::string> database;
  std::optional<std::string> backend;

  bool enabled = true;
  bool cache = true;
  bool cache_empty = true;
  bool invalidate = true;
  bool allow_volatile = false;
  bool allow_repeatable_read = false;
  std::chrono::milliseconds ttl = std::chrono::minutes(1);

  bool operator==(const Rule&) const = default;
};

// A read, as the matchers see it.
struct Subject {
  std::uint64_t digest = 0;
  std::string_view digest_text;
  std::span<const std::string> tables;  // Each as `schema.name`, with views and the tables behind them.
  std::string_view user;
  std::string_view database;
  std::string_view backend;
};

}  // namespace cistern::rules
