#include "catalog/activity.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string>

#include "catalog/names.hpp"

namespace cistern::catalog {
namespace {

constexpr auto npos = std::string_view::npos;

std::string_view from(std::string_view text, std::size_t start) { return text.substr(std::min(start, text.size())); }

std::string_view after(std::string_view text, std::string_view mark) {
  return from(from(text, text.find(mark)), mark.size());
}

std::string_view skip_to_first_word(std::string_view text) {
  while (true) {
    text = from(text, text.find_first_not_of(" \t\r\n("));
    if (text.starts_with("--")) {
      text = after(text, "\n");
    } else if (text.starts_with("/*") && !text.starts_with("/*!") && !text.starts_with("/*m!")) {
      text = after(text, "*/");
    } else {
      return text;
    }
  }
}

std::string_view first_word(std::string_view text) {
  return text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
}

}  // namespace

bool may_be_ddl(std::string_view statement) {
  constexpr std::array<std::string_view, 11> others{"select",  "with", "show", "insert", "update",  "delete",
                                                    "replace", "load", "do",   "commit", "rollback"};
  const std::string lower = folded(statement);
  return std::ranges::count(others, first_word(skip_to_first_word(lower))) == 0;
}

Activity activity_of(std::string_view statement) {
  const std::string lower = folded(statement);
  const std::string_view text = skip_to_first_word(lower);
  const std::string_view word = first_word(text);
  const auto is_one_of = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, word) != words.end();
  };
  const auto mentions = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != npos; });
  };

  if (after(text, ";").find_first_not_of("; \t\r\n") != npos) return Activity::writing;
  if (is_one_of({"show", "vacuum", "analyze", "fetch"})) return Activity::harmless;
  const bool reads = is_one_of({"select", "values", "table"}) ||
                     (word == "with" && !mentions({"insert", "update", "delete", "merge"})) ||
                     (word == "copy" && mentions({" to stdout"}));
  if (!reads) return Activity::writing;
  return mentions({"("}) ? Activity::calling : Activity::harmless;
}

}  // namespace cistern::catalog
