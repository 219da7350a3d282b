#include <doctest/doctest.h>

#include "tests/analysis/shop.hpp"

namespace cistern::analysis {
namespace {

void check_count(FoundRows expected, std::initializer_list<const char*> texts) {
  for (const std::string text : texts) {
    CAPTURE(text);
    CHECK(Shop(Engine::mysql).plan(text).effects.found_rows == expected);
  }
}

TEST_CASE("only statements that are known to leave FOUND_ROWS() alone are taken to") {
  check_count(FoundRows::kept, {"SET @n = 1", "BEGIN", "INSERT INTO item (id) VALUES (1)", "DELETE FROM item",
                                "SHOW WARNINGS", "DROP TABLE item"});
  check_count(FoundRows::matched, {"UPDATE item SET qty = 1"});
  check_count(FoundRows::shown, {"SELECT id FROM item WHERE id IN (SELECT 1)", "(SELECT 1) UNION (SELECT 2)"});
  check_count(FoundRows::unknown,
              {"SET @n = (SELECT 1)", "DO 1", "SELECT 1 INTO @n", "SHOW TABLES", "EXPLAIN SELECT 1", "CALL nothing()",
               "(VALUES (1))", "UPDATE item SET qty = (SELECT 1)", "UPDATE item a, item b SET a.qty = b.qty",
               "UPDATE item SET qty = 1; COMMIT", "SELECT 1; SELECT 2", "SELEC"});
}

}  // namespace
}  // namespace cistern::analysis
