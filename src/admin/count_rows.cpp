#include "admin/count_rows.hpp"

#include <cmath>

#include "rules/quantity.hpp"

namespace cistern::admin {

Row with_counts(Row row, const stats::Counts& counts) {
  using stats::Outcome;
  const stats::Traffic all = counts.all();
  const double rate = 100.0 * static_cast<double>(counts.served().calls) / static_cast<double>(all.calls);
  row.insert(row.end(), {number(all.calls), number(counts[Outcome::hit].calls), number(counts[Outcome::miss].calls),
                         number(counts[Outcome::merged].calls), number(counts[Outcome::stale].calls),
                         number(counts[Outcome::bypass].calls), all.calls == 0 ? Cell() : rounded(rate),
                         milliseconds(counts.relayed().microseconds), milliseconds(counts.served().microseconds),
                         number(all.rows), number(all.bytes)});
  return row;
}

Cell milliseconds(std::uint64_t microseconds) { return static_cast<double>(microseconds) / 1000; }

Cell rounded(double per_cent) { return std::round(per_cent * 10) / 10; }

Cell digest_or_null(std::optional<std::uint64_t> digest) { return digest ? rules::format_digest(*digest) : Cell(); }

void add_view(CommandRegistry& registry, const ProxyView& proxy, const char* name, const char* help,
              const std::string& columns, Rows (*fill)(const ProxyView&)) {
  registry.tables.push_back({name, help, columns_of(columns), [&proxy, fill](const Draft&) { return fill(proxy); }});
}

}  // namespace cistern::admin
