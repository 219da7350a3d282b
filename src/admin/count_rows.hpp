// What the tables of statistics have in common.
#pragma once

#include "admin/proxy_view.hpp"

namespace cistern::admin {

inline constexpr std::string_view count_columns =
    "calls:i hits:i misses:i merged:i stale:i bypasses:i hit_rate:r database_ms:r saved_ms:r rows:i bytes:i";

Row with_counts(Row row, const stats::Counts& counts);
Cell milliseconds(std::uint64_t microseconds);
Cell rounded(double per_cent);
Cell digest_or_null(std::optional<std::uint64_t> digest);

// Adds a table that is only read.
void add_view(CommandRegistry& registry, const ProxyView& proxy, const char* name, const char* help,
              const std::string& columns, Rows (*fill)(const ProxyView&));

}  // namespace cistern::admin
