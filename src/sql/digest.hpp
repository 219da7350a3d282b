#pragma once

#include <cstdint>
#include <string>

#include "sql/tokens.hpp"

namespace cistern::sql {

// Statements that differ only in values, spacing or letter case share a digest.
struct Digest {
  std::uint64_t hash = 0;
  std::string text;  // No literal or comment is left in it, and it is at most 4 KB.
};

Digest digest_of(const Tokens& tokens);

inline constexpr std::size_t longest_digest_text = 4096;

// The digest text as ProxySQL spells it, up to `longest` bytes. No literal or comment is left in it either.
std::string proxysql_text(const Tokens& tokens, std::size_t longest);

}  // namespace cistern::sql
