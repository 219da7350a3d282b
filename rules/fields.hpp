// The keys of a rule. Whatever reads or writes rules as text goes through this one table.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "rules/rule.hpp"

namespace cistern::rules {

enum class Kind : std::uint8_t { boolean, number, share, text, list };

// Durations and digests are text. `std::monostate` is a key that is left out.
using Value = std::variant<std::monostate, bool, std::int64_t, double, std::string, std::vector<std::string>>;

struct Field {
  std::string_view key;
  Kind kind;
  std::string_view example;  // In TOML.
  Value (*get)(const Rule&);
  // Takes a value of the field's kind, or `std::monostate` for its default. Throws `Mistake`.
  void (*set)(Rule&, const Value&);
};

std::span<const Field> fields();

// Throws `Mistake` for an unknown key.
const Field& field(std::string_view key);

}  // namespace cistern::rules
