#pragma once

#include <algorithm>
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
  std::optional<std::string> pattern;       // RE2, searched for in the digest text.
  std::optional<std::string> text_pattern;  // RE2, searched for in the statement as it was sent.
  bool negate = false;                      // The patterns must not be found.
  std::vector<std::string> tables;          // `name` or `schema.name`; matches a read of any of them.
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
  double verify = 0;  // The share of its hits that go to the database instead, to be compared.

  // Zero switches these two off.
  std::chrono::milliseconds stale_while_revalidate{};  // Past `ttl`.
  std::chrono::milliseconds stale_if_error{};          // The greatest age.
  bool refresh = false;
  bool pin = false;
  std::vector<std::string> warm;
  bool to_replica = false;  // For a read that goes to the database and is not stored.

  std::optional<std::string> comment;

  // ProxySQL's way of chaining rules.
  std::optional<std::int64_t> rule_id;
  bool apply = true;                 // With false, later rules that have a `rule_id` may override it.
  std::vector<std::string> inherit;  // Of `ttl` and `cache_empty`, those that it leaves as earlier matches set them.
  // ProxySQL's columns that have no effect here. They are kept so that its table reads back as it was written.
  std::optional<std::int64_t> destination_hostgroup;
  std::optional<std::int64_t> multiplex;
  std::optional<std::int64_t> log;

  // The greatest age at which an entry can be of use.
  [[nodiscard]] std::chrono::milliseconds lifetime() const {
    return std::max(ttl + stale_while_revalidate, stale_if_error);
  }
  [[nodiscard]] bool matches_everything() const {
    return !digest && !pattern && !text_pattern && tables.empty() && !user && !database && !backend;
  }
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
  std::string_view text;
  std::optional<std::chrono::milliseconds> hinted_ttl;  // From a comment in the text.
  std::string_view proxysql_text;                       // The digest text as ProxySQL spells it.
};

}  // namespace cistern::rules
