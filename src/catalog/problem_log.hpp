#pragma once

#include <string>
#include <utility>
#include <vector>

namespace cistern::catalog {

// Logs a condition when it begins, and not again while it lasts.
class ProblemLog {
 public:
  explicit ProblemLog(std::string subject) : subject_(std::move(subject)) {}

  // `conditions` are all that hold now.
  void report(std::vector<std::string> conditions);
  void inform(const std::string& text) const;

 private:
  std::string subject_;
  std::vector<std::string> current_;
};

// Makes one line of text that holds a server's message or a user's names.
std::string one_line(std::string text);

}  // namespace cistern::catalog
