// Reads relations and routines from information_schema.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "catalog/mysql/connection.hpp"
#include "catalog/schema.hpp"

namespace cistern::catalog::mysql {

struct ForeignKey {
  Name parent;
  Cascade cascade;
};

// A relation as it describes itself: without grants, and without the cascades that its children declare.
struct Table {
  Relation relation;
  std::vector<ForeignKey> foreign_keys;  // Those that change it.
  std::vector<std::string> trigger_names;
  bool blocked = false;  // Read while it was locked or changing.
};

// The names of all the relations that the monitor can see.
std::set<Name> list_tables(Connection& connection);

// `names` are of one database; `all` says that it has no others, which makes the queries cheaper.
std::map<std::string, Table> read_tables(Connection& connection, const std::string& database,
                                         const std::vector<std::string>& names, bool all);

// Keyed by a hash of how information_schema shows each.
using Routines = std::map<std::uint64_t, Routine>;

// All but those of `sys`, without grants. Those in `known` cost no further query.
Routines read_routines(Connection& connection, const Routines& known);

}  // namespace cistern::catalog::mysql
