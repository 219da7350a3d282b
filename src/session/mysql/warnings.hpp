#pragma once

#include <optional>
#include <string>
#include <vector>

#include "session/mysql/substitution.hpp"

namespace cistern::session::mysql {

// MariaDB clears the warnings before a statement that opens a table, even a derived one, and keeps them through others.
bool begins_by_opening_table(const policy::Statement& statement);

// Whether it is a SET of constants, which changes nothing when it runs again, and gives the same warnings.
bool is_repeatable_setting(const policy::Statement& statement);

// A client's warnings and errors, as SHOW WARNINGS gave them before its connection was lent to another.
class SavedWarnings {
 public:
  // How the client wants a result.
  struct Form {
    bool is_binary = false;
    std::uint16_t status = 0;
  };

  SavedWarnings() = default;
  // `total` may be more than the server keeps.
  SavedWarnings(std::string_view reply, std::uint64_t capabilities, std::uint64_t total);

  [[nodiscard]] bool empty() const { return rows_.empty(); }
  [[nodiscard]] OwnValues::Conditions counts() const;
  // The reply to SHOW WARNINGS or SHOW ERRORS. Absent for any other statement.
  [[nodiscard]] std::optional<std::string> show(const policy::Statement& statement, Form form) const;

 private:
  // A packet that is no row.
  struct Part {
    std::string payload;
    std::optional<std::size_t> status_offset;
  };

  std::vector<Part> head_;
  std::vector<std::vector<std::string>> rows_;  // A level, a code and a message.
  Part end_;
  std::uint64_t total_ = 0;
};

}  // namespace cistern::session::mysql
