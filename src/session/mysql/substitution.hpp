// No statement can give a connection a ROW_COUNT(), a number of warnings or a last GTID. So where a pooled client's own
// are no longer on the connection, they are put into the text of the statement that asks for them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "policy/statement.hpp"

namespace cistern::session::mysql {

// Each is absent if the connection's own is right.
struct OwnValues {
  struct Conditions {
    std::uint64_t all = 0;
    std::uint64_t errors = 0;
  };

  std::optional<std::int64_t> row_count;
  std::optional<Conditions> conditions;
  std::optional<std::string> last_gtid;
};

struct Substitution {
  // Absent if some of the reads are not in the text, where they could be replaced.
  static std::optional<Substitution> make(const policy::Statement& statement, const OwnValues& values);

  // A column without an alias is named by its text. This gives its definition under the name of the client's text.
  [[nodiscard]] std::string restore_name(std::string_view column) const;

  std::string text;
  std::vector<std::pair<std::string, std::string>> originals;  // Each piece that was put in, and what it replaced.
};

}  // namespace cistern::session::mysql
