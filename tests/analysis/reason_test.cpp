#include "analysis/reason.hpp"

#include <doctest/doctest.h>

#include <fstream>
#include <iterator>
#include <regex>
#include <string>

namespace cistern::analysis {
namespace {

TEST_CASE("the manual explains each reason as the console does") {
  std::ifstream file(REASONS_PAGE);
  const std::string marked_up(std::istreambuf_iterator<char>(file), {});
  const std::string page = std::regex_replace(marked_up, std::regex(R"(`|\[|\]\([^)]*\))"), "");
  for (std::size_t number = 1; number < reason_count; ++number) {
    const Explanation& each = explain(static_cast<Reason>(number));
    std::string row = "| ";
    row.append(each.name).append(" | ").append(each.meaning).append(" | ").append(each.cure).append(" |");
    CHECK_MESSAGE(page.find(row) != std::string::npos, row);
  }
}

}  // namespace
}  // namespace cistern::analysis
