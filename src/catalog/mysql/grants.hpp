// Who may read what: the monitor itself, and everybody else.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/mysql/connection.hpp"
#include "catalog/schema.hpp"

namespace cistern::catalog::mysql {

// The monitor's server-wide and database-wide privileges. information_schema hides what they do not cover, silently.
class Rights {
 public:
  Rights() = default;
  // From the lines of SHOW GRANTS.
  explicit Rights(const std::vector<std::string>& lines);

  [[nodiscard]] bool has_globally(std::string_view privilege) const;
  [[nodiscard]] bool has(std::string_view privilege, std::string_view database) const;

 private:
  struct Line {
    bool revokes = false;
    std::string privileges;               // As `, A, B,`.
    std::optional<std::string> database;  // A LIKE pattern.

    [[nodiscard]] bool covers(std::string_view privilege) const;
  };
  std::vector<Line> lines_;
};

// Hashes of what has been granted to anybody.
struct Grants {
  std::uint64_t wide = 0;                 // Server-wide, database-wide and role grants.
  std::map<Name, std::uint64_t> objects;  // By folded name.
  Named<std::uint64_t> accounts;  // Those with no server-wide privilege, so that making one changes nothing else.

  [[nodiscard]] std::uint64_t on(const Name& object) const;
  // Takes a line of SHOW GRANTS.
  void add_line(std::string_view line);
  bool operator==(const Grants&) const = default;
};

// Absent if the monitor may not read the grant tables.
std::optional<Grants> read_grants(Connection& connection);

// The grants that the server applies. After a direct write to the tables they are others, until FLUSH PRIVILEGES.
// It costs a query for each account.
Grants read_grants_in_force(Connection& connection);

}  // namespace cistern::catalog::mysql
