#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace cistern::sql {

// A fixed set, given as one string literal with a space between words.
class WordSet {
 public:
  explicit WordSet(std::string_view words);

  [[nodiscard]] bool contains(std::string_view word) const { return std::ranges::binary_search(words_, word); }

 private:
  std::vector<std::string_view> words_;
};

bool one_of(std::string_view word, std::initializer_list<std::string_view> choices);

// With ASCII letters in lower case.
std::string folded(std::string_view text);

}  // namespace cistern::sql
