// Reads relations and routines by OID, inside the caller's transaction.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "catalog/postgres/connection.hpp"
#include "catalog/schema.hpp"

namespace cistern::catalog::postgres {

using Oid = std::uint64_t;

template <typename Object>
struct Batch {
  std::map<Oid, Object> objects;
  std::set<Oid> blocked;  // Marked unreadable, because of a lock or a concurrent change.
};

Batch<Relation> read_relations(Connection& connection, const std::vector<Oid>& oids, const std::string& database);
Batch<Routine> read_routines(Connection& connection, const std::vector<Oid>& oids);

// What initdb made, which is the same in every database of one release.
Schema read_built_ins(Connection& connection);

}  // namespace cistern::catalog::postgres
