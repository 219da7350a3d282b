#include "policy/recent_statements.hpp"

#include <doctest/doctest.h>

#include <string>

namespace cistern::policy {
namespace {

const sql::Syntax postgres;

// Gives the text a plan, and tells whether the next reading of it still has that.
bool keeps_plan(RecentStatements& recent, const std::string& text, const sql::Syntax& then = postgres) {
  recent.scanned(text, postgres).planned = std::make_shared<Planned>();
  return recent.scanned(text, then).planned != nullptr;
}

std::string numbered(int number) { return "SELECT " + std::to_string(number); }

TEST_CASE("a text keeps its plan once it has come twice") {
  RecentStatements recent;
  CHECK_FALSE(keeps_plan(recent, "SELECT 1"));
  CHECK(keeps_plan(recent, "SELECT 1"));
  CHECK(recent.scanned("SELECT 2", postgres).planned == nullptr);
}

TEST_CASE("a text that is read again after a wait has come only once") {
  RecentStatements recent;
  recent.scanned("SELECT 1", postgres);
  for (int wait = 0; wait < 3; ++wait)
    CHECK_FALSE(recent.is_kept(recent.scanned("SELECT 1", postgres, RecentStatements::Reading::again)));
  CHECK(recent.bytes() == 0);
}

TEST_CASE("a kept statement views the text that came last") {
  RecentStatements recent;
  keeps_plan(recent, "SELECT 1");
  const std::string text = "SELECT 1";
  CHECK(recent.scanned(text, postgres).text.data() == text.data());
}

TEST_CASE("a kept text is scanned again under another syntax") {
  RecentStatements recent;
  const std::string text = R"(SELECT 'a\', 1 -- ')";
  keeps_plan(recent, text);
  CHECK(recent.scanned(text, postgres).scan.literals.size() == 2);
  const sql::Syntax escaping{.backslash_escapes = true};
  CHECK_FALSE(keeps_plan(recent, text, escaping));
  for (int repeat = 0; repeat < 3; ++repeat) CHECK(recent.scanned(text, escaping).scan.literals.size() == 1);
}

TEST_CASE("a long text is not kept") {
  RecentStatements recent;
  const std::string text = "SELECT '" + std::string(RecentStatements::max_text_size, 'a') + "'";
  keeps_plan(recent, text);
  CHECK_FALSE(keeps_plan(recent, text));
}

TEST_CASE("the kept texts are bounded, and give way to new traffic") {
  RecentStatements recent;
  const std::string padding(4000, ' ');
  const auto send_twice = [&](int number) { keeps_plan(recent, numbered(number) + padding); };
  for (int number = 0; number < 1000; ++number) send_twice(number);
  CHECK(recent.bytes() <= RecentStatements::max_bytes);
  CHECK(keeps_plan(recent, numbered(0) + padding));
  CHECK_FALSE(keeps_plan(recent, numbered(999) + padding));
  for (int repeat = 0; repeat < 20'000; ++repeat) send_twice(999);
  CHECK(keeps_plan(recent, numbered(999) + padding));
}

}  // namespace
}  // namespace cistern::policy
