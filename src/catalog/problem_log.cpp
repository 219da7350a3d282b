#include "catalog/problem_log.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace cistern::catalog {

void ProblemLog::report(std::vector<std::string> conditions) {
  for (const std::string& condition : conditions) {
    if (std::ranges::find(current_, condition) == current_.end()) spdlog::warn(one_line(subject_ + ": " + condition));
  }
  current_ = std::move(conditions);
}

void ProblemLog::inform(const std::string& text) const { spdlog::info(one_line(subject_ + ": " + text)); }

std::string one_line(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == '\x7f'; }, ' ');
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

}  // namespace cistern::catalog
