#include "stats/recorder.hpp"

#include <doctest/doctest.h>
#include <malloc.h>

#include "stats/loops.hpp"

namespace cistern::stats {

TEST_CASE("many digests stay within the bound, keep the busiest, and lose no call") {
  constexpr std::uint64_t count = 50'000;
  const std::size_t before = mallinfo2().uordblks;
  Recorder recorder;
  const analysis::Plan plan{.digest_text = std::string(200, 'x')};
  for (std::uint64_t digest = 1; digest <= count; ++digest) {
    const Meter meter = recorder.meter({digest, "main", "shop", "web"}, plan, nullptr, "rule", {});
    recorder.record(meter, Outcome::hit, {.calls = digest == 1 ? count : 1}, {});
  }
  CHECK(mallinfo2().uordblks - before < Recorder::max_digest_bytes);
  const Report report = recorder.report();
  CHECK(report.digests.at({1, "main", "shop", "web"}).all().calls == count);
  std::uint64_t calls = 0;
  for (const auto& [key, counts] : report.digests) calls += counts.all().calls;
  CHECK(calls == (2 * count) - 1);
}

TEST_CASE("a read keeps its commonest evictors, and loses no refill") {
  Misses misses;
  misses.add({MissCause::evicted, invalidation::Writer{99}}, {.calls = 5});
  for (std::uint64_t digest = 100; digest < 200; ++digest)
    misses.add({MissCause::evicted, invalidation::Writer{digest}}, {.calls = 1});
  CHECK(misses.by_writer.size() == Misses::max_writers + 1);
  CHECK(misses.by_writer.front().refills.calls == 5);
  Refills all;
  for (const Misses::ByWriter& each : misses.by_writer) all += each.refills;
  CHECK(all.calls == 105);
}

TEST_CASE("a loop is one run with new values for nearly each row") {
  const auto loops = [](std::uint64_t runs, std::uint64_t key_step) {
    const auto parent = std::make_shared<DigestCounts>();
    const auto child = std::make_shared<DigestCounts>();
    child->digest = 2;
    LoopWatch watch;
    watch.saw(parent, 0, 10);
    for (std::uint64_t run = 0; run < runs; ++run) watch.saw(child, run * key_step, 1);
    return parent->loop_with(2)->loops;
  };
  CHECK(loops(7, 1) == 0);
  CHECK(loops(8, 1) == 1);
  CHECK(loops(10, 1) == 1);
  CHECK(loops(30, 1) == 0);
  CHECK(loops(10, 0) == 0);
}

}  // namespace cistern::stats
