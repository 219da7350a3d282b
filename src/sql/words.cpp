#include "sql/words.hpp"

#include "sql/lexer.hpp"

namespace cistern::sql {

WordSet::WordSet(std::string_view words) {
  while (!words.empty()) {
    const std::size_t size = std::min(words.find(' '), words.size());
    words_.push_back(words.substr(0, size));
    words.remove_prefix(std::min(size + 1, words.size()));
  }
  std::ranges::sort(words_);
}

bool one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

std::string folded(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), chars::lower);
  return result;
}

}  // namespace cistern::sql
