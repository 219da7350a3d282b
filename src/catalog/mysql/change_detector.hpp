// Finds what may have been redefined on a MySQL server, which has no version of its catalog.
//
// The server counts the statements of each kind as they start. While the counts of DDL stand still, and none is still
// running, nothing has changed. Otherwise a few queries over all tables narrow the search to those worth reading again.
#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "catalog/mysql/connection.hpp"
#include "catalog/schema.hpp"

namespace cistern::catalog::mysql {

class ChangeDetector {
 public:
  // Whether DDL, a grant or a FLUSH may have ended since the last call. Call it before reading the catalog.
  bool saw_ddl(Connection& connection);
  // The tables and views that may differ from what they were at the last call. The caller reads them next.
  std::set<Name> suspects(Connection& connection);
  // For a new connection, which may reach another server or have other privileges.
  void forget_counts() { counts_ = 0; }

 private:
  struct Version {
    std::uint64_t hash = 0;
    bool settled = false;  // A table's time is in whole seconds, so a second change soon after may leave it the same.
  };

  std::uint64_t counts_ = 0;
  bool ddl_is_running_ = false;
  std::map<Name, Version> versions_;
};

// InnoDB's ids for each table's rows, which TRUNCATE, a swap by RENAME and an exchange of partitions change.
class StorageIds {
 public:
  StorageIds() = default;
  explicit StorageIds(Connection& connection);

  // `name` is as InnoDB prints it, such as `my@002dshop/item#P#p0`.
  void add(std::string_view name, std::uint64_t id);
  [[nodiscard]] std::uint64_t of(const Name& table) const;

 private:
  std::map<Name, std::uint64_t> ids_;  // By folded name.
  std::uint64_t not_ascii_ = 0;        // Such names are encoded by a table of the server's, so they count as one.
};

}  // namespace cistern::catalog::mysql
