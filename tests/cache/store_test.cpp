#include "cache/store.hpp"

#include <doctest/doctest.h>

#include <array>
#include <string>

namespace cistern::cache {
namespace {

constexpr std::size_t budget = std::size_t{1} << 20U;

void put(Store& store, const std::string& key, const std::string& reply, SnapshotTime snapshot = {}) {
  store.insert(Entry::make(key, reply, {}, snapshot, {}));
}

TEST_CASE("an entry gives back its key, reply and tags") {
  const std::array definitions{invalidation::Tag{1}, invalidation::Tag{2}};
  const std::array rows{invalidation::Tag{7}};
  const EntryPtr entry = Entry::make("key", "reply", {.rows = 3}, {}, {definitions, rows});
  CHECK(std::string(entry->key()) == "key");
  CHECK(std::string(entry->reply()) == "reply");
  CHECK(std::ranges::equal(entry->dependencies().definitions, definitions));
  CHECK(std::ranges::equal(entry->dependencies().rows, rows));
}

TEST_CASE("the store remembers why an entry left") {
  Store store(budget, budget);
  for (int i = 0; i < 20; ++i) put(store, std::to_string(i), std::string(budget / 10, 'x'));
  CHECK(store.departure(Key("0")) == Store::Departure::for_room);
  CHECK(store.departure(Key("never")) == Store::Departure::unknown);
  store.clear();
  CHECK(store.departure(Key("19")) == Store::Departure::flushed);
}

TEST_CASE("the store keeps to its budget, and a scan leaves what is in use") {
  Store store(budget, budget);
  FrontCache front(store);
  for (int i = 0; i < 200; ++i) {
    put(store, "hot" + std::to_string(i), std::string(1000, 'h'));
    REQUIRE(front.find(Key("hot" + std::to_string(i))) != nullptr);
  }
  for (int i = 0; i < 10'000; ++i) put(store, "scan" + std::to_string(i), std::string(1000, 's'));

  CHECK(store.usage().bytes <= budget);
  CHECK(store.usage().evictions > 9000);
  for (int i = 0; i < 200; ++i) CHECK(store.find(Key("hot" + std::to_string(i))) != nullptr);
}

TEST_CASE("a thread's front cache follows a replaced entry, and an older fill replaces nothing") {
  Store store(budget, budget);
  FrontCache front(store);
  const Instant start;
  put(store, "key", "first", {{}, start});
  CHECK(std::string(front.find(Key("key"))->reply()) == "first");
  put(store, "key", "third", {{}, start + std::chrono::seconds(2)});
  put(store, "key", "second", {{}, start + std::chrono::seconds(1)});
  CHECK(std::string(front.find(Key("key"))->reply()) == "third");
  CHECK(store.usage().entries == 1);
}

TEST_CASE("a sweep frees what the store has dropped") {
  Store store(budget, budget);
  FrontCache front(store);
  put(store, "key", "first");
  const EntryPtr first = front.find(Key("key"));
  put(store, "key", "second");
  CHECK(first->use_count() == 2);
  front.sweep();
  CHECK(first->use_count() == 1);
}

TEST_CASE("fills share a bounded budget") {
  Store store(budget, budget);
  CHECK(store.max_entry() == budget / 8);
  Store::Reservation first(store);
  Store::Reservation second(store);
  CHECK(first.grow_to(budget / 2));
  CHECK_FALSE(second.grow_to(1));
  first.shrink_to(0);
  CHECK(second.grow_to(1));
}

TEST_CASE("an evicted entry counts against the budget for as long as a client reads it") {
  constexpr std::size_t size = 2 * large_reply;
  Store store(16 * size, size);
  std::vector<EntryPtr> stalled;
  const auto fill = [&] {
    Store::Reservation memory(store);
    if (!memory.grow_to(size)) return false;
    memory.shrink_to(0);
    const auto entry = Entry::make(std::to_string(stalled.size()), std::string(size, 'x'), {}, {}, {});
    store.insert(entry);
    stalled.emplace_back(entry);
    return true;
  };
  while (stalled.size() < 100 && fill()) {
  }
  CHECK(stalled.size() <= 16);
  stalled.clear();
  CHECK(fill());
}

TEST_CASE("a tag is changed while it is held, and for stamps from before its release") {
  invalidation::Versions versions;
  const std::array tags{invalidation::Tag{5}};
  invalidation::Hold first(versions, tags);
  invalidation::Hold second(versions, tags);
  first.release();
  const invalidation::Stamp during = versions.now();
  CHECK_FALSE(versions.unchanged_since(tags, during));

  first.absorb(std::move(second));
  CHECK(versions.is_held(tags[0]));
  first.release();
  CHECK_FALSE(versions.unchanged_since(tags, during));
  CHECK(versions.unchanged_since(tags, versions.now()));
  CHECK(versions.unchanged_since(invalidation::Tag{6}, invalidation::Stamp{}));
}

}  // namespace
}  // namespace cistern::cache
