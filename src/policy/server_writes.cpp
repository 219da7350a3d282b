#include "policy/server_writes.hpp"

#include <algorithm>

namespace cistern::policy {

ServerWrites::ServerWrites(const catalog::Schema& schema, Engine engine) {
  const bool mysql = engine == Engine::mysql;
  // With no search path, a bare name counts for every schema.
  const analysis::Context context{
      .syntax = {engine, mysql, sql::Encoding::utf8, mysql ? sql::DoubleQuotes::string : sql::DoubleQuotes::identifier},
      .schema = &schema,
      .find_prepared = [](std::string_view) { return std::nullopt; }};
  for (const std::string& text : schema.server_code) {
    const analysis::Plan plan = analysis::analyse(text, context);
    anywhere_ = anywhere_ || std::ranges::binary_search(plan.table_writes, invalidation::all_rows);
    // DDL, such as dropping a partition, changes rows too.
    const std::vector<std::string>& tables = plan.change ? plan.tables : plan.written_tables;
    tables_.insert(tables.begin(), tables.end());
  }
}

bool ServerWrites::reach(const analysis::Plan& read) const {
  return anywhere_ ||
         std::ranges::any_of(read.tables, [this](const std::string& name) { return tables_.contains(name); });
}

}  // namespace cistern::policy
