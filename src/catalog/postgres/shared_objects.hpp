#pragma once

#include "catalog/postgres/connection.hpp"
#include "catalog/schema.hpp"

namespace cistern::catalog::postgres {

// Replaces what belongs to no relation or routine: users' types and operators, schemas, roles and extensions. Call it
// inside a transaction.
void read_shared_objects(Connection& connection, Schema& schema);

}  // namespace cistern::catalog::postgres
