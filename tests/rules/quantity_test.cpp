#include "rules/quantity.hpp"

#include <doctest/doctest.h>

#include <random>

#include "tests/rules/refusal.hpp"

namespace cistern::rules {

using namespace std::chrono_literals;

TEST_CASE("durations are read as people write them") {
  CHECK(parse_duration("500ms") == 500ms);
  CHECK(parse_duration(" 10 s ") == 10s);
  CHECK(parse_duration("1h30m") == 90min);
  CHECK(parse_duration("1 hour 30 min") == 90min);
  CHECK(parse_duration("1.5H") == 90min);
  CHECK(parse_duration("0.29s") == 290ms);
  CHECK(parse_duration("2 days") == 48h);
}

TEST_CASE("a duration that is unclear is refused") {
  for (const char* text :
       {"", "10", "s", "-1s", "1,5s", "1.2.3s", "1m30", "1m30m", "30s1m", "1e3s", "5 months", "inf"}) {
    check_refusal([&] { parse_duration(text); }, "is not a duration");
  }
  check_refusal([] { parse_duration("3651d"); }, "too long");
  check_refusal([] { parse_duration("99999999999999999999999ms"); }, "too long");
}

TEST_CASE("sizes are read as people write them") {
  CHECK(parse_size("256MB") == 256U << 20U);
  CHECK(parse_size("10 MB") == 10U << 20U);
  CHECK(parse_size("1GiB") == 1U << 30U);
  CHECK(parse_size("512Mi") == 512U << 20U);
  CHECK(parse_size("1.5k") == 1536);
  CHECK(parse_size("4096") == 4096);
  for (const char* text : {"", "MB", "-1MB", "1,000MB", "1 000", "1GB5MB", "10 MX", "1.5"}) {
    check_refusal([&] { parse_size(text); }, "is not a size");
  }
  check_refusal([] { parse_size("18446744073709551616"); }, "too large");
}

TEST_CASE("a count stays within its range") {
  CHECK(parse_count("1", 1, 8) == 1);
  CHECK(parse_count(" 8", 1, 8) == 8);
  for (const char* text : {"", "0", "9", "-1", "2.0", "2x", "4294967298"}) {
    check_refusal([&] { parse_count(text, 1, 8); }, "from 1 to 8");
  }
}

TEST_CASE("a digest is exactly 16 hex digits") {
  CHECK(parse_digest("0xFFFFFFFFFFFFFFFE") == 0xfffffffffffffffe);
  CHECK(parse_digest("00000000000000a1") == 0xa1);
  CHECK(format_digest(0xa1) == "0x00000000000000a1");
  for (const char* text : {"", "0x", "a1", "00000000000000a1f", "00000000000000g1", "-000000000000001"}) {
    check_refusal([&] { parse_digest(text); }, "16 hex digits");
  }
}

TEST_CASE("durations and digests survive formatting") {
  CHECK(format_duration(90min) == "1h30m");
  CHECK(format_duration(0ms) == "0s");
  std::mt19937_64 random(1);
  for (int round = 0; round < 1000; ++round) {
    const std::uint64_t number = random() >> (random() % 64);
    const std::chrono::milliseconds duration(number % 300'000'000'000);
    REQUIRE(parse_digest(format_digest(number)) == number);
    REQUIRE(parse_duration(format_duration(duration)) == duration);
  }
}

TEST_CASE("quoted text stays on one line and is cut between characters") {
  CHECK(quote("a\"b\n\x1b") == R"("a\"b\x0a\x1b")");
  CHECK(quote(std::string(99, 'x') + "é and more") == '"' + std::string(99, 'x') + "...\"");
}

}  // namespace cistern::rules
