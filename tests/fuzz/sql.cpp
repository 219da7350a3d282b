// A statement goes through all of the analysis. A write must mark something, and a cacheable read nothing.
#include <cstdlib>

#include "analysis/row_tags.hpp"
#include "tests/analysis/shop.hpp"
#include "tests/fuzz/target.hpp"

void cistern::fuzz(std::string_view input) {
  static const std::array shops{analysis::Shop(Engine::postgres), analysis::Shop(Engine::mysql)};
  const std::array parameters{analysis::Parameter{analysis::Parameter::Kind::integer, {}, 7},
                              analysis::Parameter{analysis::Parameter::Kind::text, input.substr(0, 9)}};
  for (const analysis::Shop& shop : shops) {
    const analysis::Plan plan = shop.plan(input);
    const sql::Scan scan = shop.scanned(input);
    const analysis::Values values{input, scan.literals, parameters};
    analysis::ReadTags reads;
    if (plan.bypass == analysis::Reason::none) reads.assign(plan, values);
    std::vector<invalidation::Tag> writes;
    analysis::write_tags(plan, values, {}, writes);
    if (writes.empty() != plan.table_writes.empty()) std::abort();
    if (plan.bypass == analysis::Reason::none && !writes.empty()) std::abort();
  }
}
