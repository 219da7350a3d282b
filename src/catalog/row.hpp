// A row of a result in text form, from either engine.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "protocol/hash.hpp"

namespace cistern::catalog {

class Row {
 public:
  explicit Row(std::vector<std::optional<std::string>> fields) : fields_(std::move(fields)) {}

  [[nodiscard]] std::size_t size() const { return fields_.size(); }
  [[nodiscard]] bool is_null(std::size_t index) const { return !fields_.at(index); }
  // Empty for NULL.
  [[nodiscard]] std::string text(std::size_t index) const { return fields_.at(index).value_or(""); }
  [[nodiscard]] bool flag(std::size_t index) const { return fields_.at(index) == "t" || fields_.at(index) == "1"; }

  // Zero for NULL and for anything but a whole number without a sign.
  [[nodiscard]] std::uint64_t number(std::size_t index) const {
    const std::string digits = text(index);
    std::uint64_t value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return value;
  }

  // Of the fields from `first` on.
  [[nodiscard]] std::uint64_t hash(std::size_t first = 0) const {
    std::uint64_t result = 0;
    for (const auto& field : std::span(fields_).subspan(first)) result = protocol::hash(field.value_or(""), result + 1);
    return result;
  }

 private:
  std::vector<std::optional<std::string>> fields_;
};

using Rows = std::vector<Row>;

// The same in any order of rows.
inline std::uint64_t hash_rows(const Rows& rows) {
  std::uint64_t sum = 0;
  for (const Row& row : rows) sum += row.hash();
  return sum;
}

}  // namespace cistern::catalog
