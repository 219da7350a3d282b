#include "pool/quota.hpp"

#include <doctest/doctest.h>

#include <deque>
#include <utility>

namespace cistern::pool {
namespace {

struct CountedPool final : Quota::Member {
  CountedPool(Quota& shared, std::string name) : Member(std::move(name)), quota(shared) {}

  static std::shared_ptr<CountedPool> join(Quota& quota, std::string name) {
    auto pool = std::make_shared<CountedPool>(quota, std::move(name));
    quota.add(pool);
    return pool;
  }
  void ask(unsigned clients) {
    while (clients-- > 0) tickets.push_back(quota.next_ticket());
    quota.serve(*this);
  }

  std::optional<std::uint64_t> first_waiter() override {
    return tickets.empty() ? std::nullopt : std::optional(tickets.front());
  }
  [[nodiscard]] bool is_full() const override { return open >= 4; }
  void grant_slot() override { tickets.pop_front(); }
  bool close_idle_link() override { return std::exchange(has_idle_link, false); }
  void recall_links() override {}

  Quota& quota;
  std::deque<std::uint64_t> tickets;
  bool has_idle_link = false;
};

TEST_CASE("the caps count all pools of a database, and of a server") {
  Quota quota({.per_database = 3, .per_server = 5});
  const auto app = CountedPool::join(quota, "shop");
  const auto reader = CountedPool::join(quota, "shop");
  const auto blog = CountedPool::join(quota, "blog");
  app->ask(2);
  reader->ask(2);
  blog->ask(4);
  CHECK(std::vector{app->open, reader->open, blog->open} == std::vector<std::size_t>{2, 1, 2});

  // The freed place goes to the pool that has fewest.
  quota.release(*app);
  CHECK(std::vector{app->open, reader->open, blog->open} == std::vector<std::size_t>{1, 2, 2});
}

TEST_CASE("at a cap, only an idle connection that counts against it is closed") {
  Quota quota({.per_database = 1});
  const auto app = CountedPool::join(quota, "shop");
  const auto reader = CountedPool::join(quota, "shop");
  const auto blog = CountedPool::join(quota, "blog");
  for (const auto& pool : {app, reader, blog}) pool->ask(1);
  blog->has_idle_link = true;
  CHECK_FALSE(quota.make_room(*reader));
  CHECK(quota.is_needed_elsewhere(*app));
  app->has_idle_link = true;
  CHECK(quota.make_room(*reader));
  CHECK(blog->has_idle_link);
}

TEST_CASE("a pause holds back its database's clients until it is resumed") {
  Quota quota({});
  const auto shop = CountedPool::join(quota, "shop");
  const auto blog = CountedPool::join(quota, "blog");
  quota.pause("shop");
  shop->ask(1);
  blog->ask(1);
  CHECK(quota.open("shop") == 0);
  CHECK(quota.open("blog") == 1);
  quota.pause(std::nullopt);
  CHECK_FALSE(quota.resume("shop"));
  CHECK(quota.resume(std::nullopt));
  CHECK(shop->open == 1);
}

}  // namespace
}  // namespace cistern::pool
