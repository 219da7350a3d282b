#include "policy/named_settings.hpp"

#include <doctest/doctest.h>

#include "policy/memo.hpp"

namespace cistern::policy {
namespace {

using Lifetime = NamedSettings::Lifetime;
using Ended = NamedSettings::Outcome;

struct Tenant {
  void set(const std::string& value, Lifetime lifetime) { named.set("app.tenant", {.text = '=' + value}, lifetime); }
  [[nodiscard]] std::string value() const {
    const std::string* const text = named.find("app.tenant");
    return text != nullptr ? *text : "unknown";
  }

  NamedSettings named;
};

TEST_CASE_FIXTURE(Tenant, "a custom setting follows its transaction") {
  set("a", Lifetime::session);
  named.end_transaction(Ended::committed);
  set("b", Lifetime::session);
  set("c", Lifetime::transaction);
  CHECK(value() == "=c");
  named.ending();
  CHECK(value() == "unknown");
  for (const auto& [outcome, left] :
       {std::pair(Ended::committed, "=b"), std::pair(Ended::rolled_back, "=a"), std::pair(Ended::unknown, "unknown")}) {
    Tenant copy = *this;
    copy.named.end_transaction(outcome);
    CHECK(copy.value() == left);
  }
}

TEST_CASE_FIXTURE(Tenant, "a custom setting that was NULL is empty once it has been set") {
  named.learn("app.tenant", "");
  set("a", Lifetime::transaction);
  named.end_transaction(Ended::rolled_back);
  CHECK(value() == "=");
}

TEST_CASE_FIXTURE(Tenant, "a value that unknown code may have set does not outlive its transaction") {
  named.lose_all();
  named.learn("app.tenant", "=a");
  CHECK(value() == "=a");
  named.end_transaction(Ended::committed);
  CHECK(value() == "unknown");
}

TEST_CASE("a memo is bounded in size and age") {
  Memo<int> memo;
  const cache::Instant now(std::chrono::hours(1));
  memo.put("first", 1, 0, now);
  CHECK(memo.find("first", now) == 1);
  CHECK_FALSE(memo.find("first", now + Memo<int>::max_age));
  for (int key = 0; key < 10; ++key) memo.put(std::to_string(key), key, Memo<int>::max_bytes / 8, now);
  CHECK_FALSE(memo.find("first", now));
  CHECK(memo.find("9", now) == 9);
}

}  // namespace
}  // namespace cistern::policy
