// A statement goes through all of the analysis. A write must mark something, and a cacheable read nothing.
#include <cstdlib>

#include "tests/fuzz/target.hpp"
#include "tests/sql/shop.hpp"

void cistern::fuzz(std::string_view input) {
  static const std::array shops{sql::Shop(Engine::postgres), sql::Shop(Engine::mysql)};
  const std::array parameters{sql::Parameter{sql::Parameter::Kind::integer, {}, 7},
                              sql::Parameter{sql::Parameter::Kind::text, input.substr(0, 9)}};
  for (const sql::Shop& shop : shops) {
    const sql::Plan plan = shop.plan(input);
    const sql::Scan scan = shop.scanned(input);
    const sql::Values values{input, scan.literals, parameters};
    sql::ReadTags reads;
    if (plan.bypass == sql::Reason::none) sql::read_tags(plan, values, reads);
    std::vector<invalidation::Tag> writes;
    sql::write_tags(plan, values, writes);
    if (writes.empty() != plan.table_writes.empty()) std::abort();
    if (plan.bypass == sql::Reason::none && !writes.empty()) std::abort();
  }
}
