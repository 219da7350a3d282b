#include "rules/quantity.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <span>

#include "rules/mistake.hpp"

namespace cistern::rules {
namespace {

struct Unit {
  std::int64_t factor;
  std::array<std::string_view, 5> spellings;
};

// Largest first.
constexpr std::array time_units{
    Unit{86'400'000, {"d", "day", "days"}},
    Unit{3'600'000, {"h", "hr", "hrs", "hour", "hours"}},
    Unit{60'000, {"m", "min", "mins", "minute", "minutes"}},
    Unit{1'000, {"s", "sec", "secs", "second", "seconds"}},
    Unit{1, {"ms", "msec", "millisecond", "milliseconds"}},
};
constexpr std::array size_units{
    Unit{std::int64_t{1} << 40U, {"t", "tb", "ti", "tib"}},
    Unit{std::int64_t{1} << 30U, {"g", "gb", "gi", "gib"}},
    Unit{std::int64_t{1} << 20U, {"m", "mb", "mi", "mib"}},
    Unit{std::int64_t{1} << 10U, {"k", "kb", "ki", "kib"}},
    Unit{1, {"b", "byte", "bytes"}},
};

constexpr double longest_duration = 3650.0 * 86'400'000;
constexpr double largest_size = 0x1p50;
constexpr std::size_t digest_digits = 16;
constexpr std::string_view digits = "0123456789";

std::string_view take_while(std::string_view& text, std::string_view wanted) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(wanted));
  text = trim(text.substr(taken.size()));
  return taken;
}

struct Term {
  double amount;
  std::int64_t factor;
};

// Takes a number and its unit off the front of lower-case text.
std::optional<Term> take_term(std::string_view& text, std::span<const Unit> units) {
  const std::string_view number = take_while(text, "0123456789.");
  const std::string_view word = take_while(text, "abcdefghijklmnopqrstuvwxyz");
  double value = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), value);
  if (error != std::errc() || end != number.end() || word.empty()) return std::nullopt;
  for (const Unit& unit : units) {
    if (std::ranges::count(unit.spellings, word) > 0)
      return Term{value * static_cast<double>(unit.factor), unit.factor};
  }
  return std::nullopt;
}

}  // namespace

std::chrono::milliseconds parse_duration(std::string_view text) {
  const std::string lowered = lower_case(trim(text));
  std::string_view rest = lowered;
  double total = 0;
  // Units must descend, so that a slip such as "1m30m" is not read as 31 minutes.
  std::int64_t last_factor = std::numeric_limits<std::int64_t>::max();
  do {
    const auto term = take_term(rest, time_units);
    if (!term || term->factor >= last_factor) {
      throw Mistake(quote(text) + R"( is not a duration; write a number and a unit (ms, s, m, h or d), as in "30s")");
    }
    total += term->amount;
    last_factor = term->factor;
  } while (!rest.empty());
  if (total > longest_duration) throw Mistake(quote(text) + R"( is too long; the most is "3650d")");
  return std::chrono::milliseconds(std::llround(total));
}

std::string format_duration(std::chrono::milliseconds duration) {
  std::string text;
  std::int64_t rest = duration.count();
  for (const Unit& unit : time_units) {
    if (rest >= unit.factor) text.append(std::to_string(rest / unit.factor)).append(unit.spellings[0]);
    rest %= unit.factor;
  }
  return text.empty() ? "0s" : text;
}

std::size_t parse_size(std::string_view text) {
  std::string lowered = lower_case(trim(text));
  if (lowered.find_first_not_of(digits) == std::string::npos) lowered += 'b';
  std::string_view rest = lowered;
  const auto term = take_term(rest, size_units);
  if (!term || !rest.empty()) {
    throw Mistake(quote(text) + R"( is not a size; write a number and a unit (B, KB, MB, GB or TB), as in "256MB")");
  }
  if (term->amount > largest_size) throw Mistake(quote(text) + R"( is too large; the most is "1024TB")");
  return static_cast<std::size_t>(term->amount);
}

unsigned parse_count(std::string_view text, unsigned least, unsigned most) {
  const std::string_view number = trim(text);
  unsigned count = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), count);
  if (error != std::errc() || end != number.end() || count < least || count > most) {
    throw Mistake(quote(text) + " is not a whole number from " + std::to_string(least) + " to " + std::to_string(most));
  }
  return count;
}

std::uint64_t parse_digest(std::string_view text) {
  std::string_view hex = trim(text);
  if (hex.starts_with("0x") || hex.starts_with("0X")) hex.remove_prefix(2);
  std::uint64_t digest = 0;
  if (hex.size() != digest_digits || std::from_chars(hex.begin(), hex.end(), digest, 16).ptr != hex.end()) {
    throw Mistake(quote(text) + R"( is not a digest; write its 16 hex digits, as in "0x3f2a9c0e5b7d1a46")");
  }
  return digest;
}

std::string format_digest(std::uint64_t digest) {
  std::array<char, digest_digits> buffer{};
  const std::string hex(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), digest, 16).ptr);
  return "0x" + std::string(digest_digits - hex.size(), '0') + hex;
}

}  // namespace cistern::rules
