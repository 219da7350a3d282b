#include "admin/proxy_view.hpp"

#include <algorithm>

#include "catalog/loader.hpp"
#include "catalog/names.hpp"

namespace cistern::admin {

std::int64_t unix_time(cache::Instant instant) {
  const auto time = std::chrono::system_clock::now() - (std::chrono::steady_clock::now() - instant);
  return std::chrono::duration_cast<std::chrono::seconds>(time.time_since_epoch()).count();
}

bool ProxyView::has_catalog(std::size_t backend) const {
  return backends[backend]->catalog.watch(catalog::home_database(settings.backends[backend]))->generation() > 0;
}

bool ProxyView::lacks_table(const std::string& table) const {
  const auto is_in = [&](const catalog::Schema& schema, const std::string& bare) {
    const auto namesakes = schema.relations.find(catalog::folded(bare));
    return namesakes != schema.relations.end() && std::ranges::any_of(namesakes->second, [&](const auto& relation) {
             return rules::names_table(table, relation->name.schema + '.' + relation->name.name);
           });
  };
  for (const Monitors& each : monitors) {
    for (const monitor::CatalogManager::Watched& watched : each.catalog_manager.watched()) {
      const std::shared_ptr<const catalog::Schema> schema = watched.published->schema();
      if (!schema && watched.is_home) return false;
      if (schema && (is_in(*schema, table) || is_in(*schema, table.substr(table.find('.') + 1)))) return false;
    }
  }
  return !monitors.empty();
}

stats::Report ProxyView::report(void (stats::Recorder::*then)()) const {
  stats::Report sum;
  std::vector<stats::Report> parts;
  visit_recorders([&](stats::Recorder& recorder) {
    parts.push_back(recorder.report());
    if (then != nullptr) (recorder.*then)();
  });
  for (const stats::Report& part : parts) sum += part;
  return sum;
}

stats::Totals ProxyView::totals() const {
  stats::Totals sum;
  visit_recorders([&](stats::Recorder& recorder) { sum += recorder.totals(); });
  return sum;
}

}  // namespace cistern::admin
