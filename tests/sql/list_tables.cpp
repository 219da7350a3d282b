// Prints the tables that the analysis finds in PostgreSQL statements, for comparison with libpg_query's.
// Records end in a zero byte and list names between \1 bytes. The first is the catalog, and the rest are statements.
#include <algorithm>
#include <iostream>
#include <sstream>

#include "catalog/names.hpp"
#include "sql/plan.hpp"

int main() {
  using namespace cistern;
  std::string record;
  std::getline(std::cin, record, '\0');
  catalog::Schema schema;
  std::istringstream names(record);
  for (catalog::Name name; std::getline(std::getline(names, name.schema, '.'), name.name, '\1');) {
    add(schema.relations, std::make_shared<const catalog::Relation>(catalog::Relation{.name = name}));
  }
  const std::vector<std::string> path{"public"};
  while (std::getline(std::cin, record, '\0')) {
    const sql::Plan plan = sql::analyse(record, {.schema = &schema, .search_path = path});
    if (std::ranges::count(plan.table_writes, invalidation::all_rows) > 0) std::cout << "everything";
    for (const std::string& table : plan.tables) std::cout << '\1' << table;
    std::cout << '\0';
  }
}
