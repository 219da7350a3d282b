// The table `advice`.
#include <spdlog/spdlog.h>

#include "admin/count_rows.hpp"
#include "catalog/failure.hpp"
#include "catalog/row_counts.hpp"
#include "stats/advice.hpp"

namespace cistern::admin {
namespace {

// Each estimate costs the database a login, and a dashboard asks for advice every few seconds.
class TableSizes {
 public:
  explicit TableSizes(const ProxyView& proxy) : proxy_(proxy) {}

  std::uint64_t rows(const stats::DigestKey& where, const catalog::Name& table) {
    const std::scoped_lock lock(mutex_);
    const cache::Instant now = std::chrono::steady_clock::now();
    if (now >= forget_at_ || sizes_.size() >= max_tables) {
      sizes_.clear();
      forget_at_ = now + lifetime;
    }
    const std::tuple key{where.backend, where.database, table};
    if (const auto known = sizes_.find(key); known != sizes_.end()) return known->second;
    const std::vector<config::Backend>& backends = proxy_.settings.backends;
    const auto backend = std::ranges::find(backends, where.backend, &config::Backend::name);
    if (now < retry_at_ || !proxy_.monitors[backend - backends.begin()].status().database_up) return 0;
    try {
      return sizes_[key] = catalog::estimate_rows(*backend, where.database, table);
    } catch (const catalog::Failure& failure) {
      spdlog::warn("cannot advise on indexes: {:?}", std::string_view(failure.what()));
      if (failure.kind() == catalog::Failure::Kind::unreachable) retry_at_ = now + retry_pause;
      return sizes_[key] = 0;
    }
  }

 private:
  static constexpr std::size_t max_tables = 1000;
  static constexpr std::chrono::minutes lifetime{10};
  static constexpr std::chrono::minutes retry_pause{1};

  const ProxyView& proxy_;
  std::mutex mutex_;
  std::map<std::tuple<std::string, std::string, catalog::Name>, std::uint64_t> sizes_;
  cache::Instant forget_at_;
  cache::Instant retry_at_;
};

Rows advice(const ProxyView& proxy, const rules::RuleSet& rules, TableSizes& sizes) {
  const stats::Report report = proxy.report();
  stats::Evidence evidence{.report = report,
                           .rules = rules,
                           .count_rows = std::bind_front(&TableSizes::rows, &sizes),
                           .is_missing = std::bind_front(&ProxyView::lacks_table, &proxy)};
  for (const policy::Backend* backend : proxy.backends)
    std::ranges::move(backend->mismatches.list(), std::back_inserter(evidence.mismatches));
  Rows rows;
  for (const stats::Advice& piece : stats::advise(evidence)) {
    const char* const target = piece.target == stats::Advice::Target::console ? "console" : "database";
    rows.push_back({piece.kind, digest_or_null(piece.digest), text_or_null(piece.digest_text), piece.detail,
                    piece.hit_rate ? rounded(*piece.hit_rate) : Cell(), milliseconds(piece.microseconds),
                    text_or_null(piece.statement), piece.cure, piece.statement.empty() ? Cell() : target,
                    digest_or_null(piece.write_digest)});
  }
  return rows;
}

}  // namespace

void add_advice(CommandRegistry& registry, ProxyView& proxy) {
  registry.tables.push_back(
      {"advice", "What is worth caching or fixing, the largest loss first",
       columns_of("kind digest digest_text detail hit_rate:r database_ms:r statement cure run_on write_digest"),
       [&proxy, sizes = std::make_shared<TableSizes>(proxy)](const Draft& draft) {
         return advice(proxy, *draft, *sizes);
       }});
}

}  // namespace cistern::admin
