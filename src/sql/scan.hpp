// The one pass over a statement's text that a hit pays for.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/engine.hpp"

namespace cistern::sql {

enum class Encoding : std::uint8_t {
  utf8,
  ascii_safe,  // No byte of a wider character looks like ASCII.
  unsafe,      // SJIS, GBK, BIG5 and their like, or not known. Only ASCII text can be understood.
};

enum class DoubleQuotes : std::uint8_t { identifier, string, unknown };

// The connection state that changes how text is split into tokens.
struct Syntax {
  Engine engine = Engine::postgres;
  bool backslash_escapes = false;  // In plain strings.
  Encoding encoding = Encoding::utf8;
  DoubleQuotes double_quotes = DoubleQuotes::identifier;

  bool operator==(const Syntax&) const = default;
};

// Where a number or string stands in the statement's text, with its quotes and prefix.
struct Literal {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
};

// A longer text gets no key and no shape, and only its first literals are listed.
inline constexpr std::size_t longest_keyed_text = 1'000'000;

struct Scan {
  std::string key;    // Equal keys give equal replies: literals are kept, and spacing and comments dropped.
  std::string shape;  // Equal shapes have equal plans, unless the plan is `bound_to_literals`.
  std::vector<Literal> literals;
};

// Reuses the memory of `out`, and accepts any bytes.
void scan(std::string_view text, const Syntax& syntax, Scan& out);

}  // namespace cistern::sql
