#include "catalog/postgres/shared_objects.hpp"

#include "catalog/names.hpp"
#include "catalog/postgres/queries.hpp"

namespace cistern::catalog::postgres {
namespace {

void read_types(Connection& connection, Schema& schema) {
  std::map<Name, Type> types;
  schema.implicit_casts.clear();
  for (const Row& row : connection.query(queries::types)) {
    const Name name{row.text(0), row.text(1)};
    Type& type = types.try_emplace(name, Type{name, row.flag(2)}).first->second;
    const std::string kind = row.text(3);
    if (kind == "part") type.parts.push_back(row.text(4));
    if (kind == "check") type.checks.push_back(row.text(4));
    if (kind == "call") type.calls.push_back(row.text(4));
    if (kind == "default") type.default_value = row.text(4);
    if (kind == "implicit") schema.implicit_casts.push_back(row.text(4));
  }
  schema.types.clear();
  for (auto& [name, type] : types) add(schema.types, std::make_shared<const Type>(std::move(type)));
}

void read_operators(Connection& connection, Schema& schema) {
  schema.operators.clear();
  for (const Row& row : connection.query(queries::operators)) {
    Operator& added = schema.operators[row.text(0)].emplace_back(Operator{row.text(1), {row.text(2), row.text(3)}});
    for (const std::size_t side : {4, 5}) {
      if (!row.is_null(side)) added.own_types.push_back(row.text(side));
    }
  }
}

void read_access(Connection& connection, Schema& schema) {
  schema.namespaces.clear();
  for (const Row& row : connection.query(queries::namespaces)) {
    Namespace& space =
        schema.namespaces.try_emplace(row.text(0), Namespace{row.hash(3), std::vector<std::string>(), row.flag(2)})
            .first->second;
    if (row.is_null(1)) space.users.reset();
    if (space.users) space.users->push_back(row.text(1));
  }
  schema.roles.clear();
  for (const Row& row : connection.query(queries::roles)) {
    Role& role = schema.roles.try_emplace(row.text(0), Role{row.flag(1)}).first->second;
    if (!row.is_null(2)) role.inherits.push_back(row.text(2));
  }
}

}  // namespace

void read_shared_objects(Connection& connection, Schema& schema) {
  read_types(connection, schema);
  read_operators(connection, schema);
  read_access(connection, schema);
  schema.extensions.clear();
  for (const Row& row : connection.query(queries::extensions)) schema.extensions.insert(row.text(0));
  schema.setting_prefixes.clear();
  for (const Row& row : connection.query(
           "SELECT DISTINCT pg_catalog.split_part(name, '.', 1) FROM pg_catalog.pg_settings WHERE name LIKE '%.%'"))
    schema.setting_prefixes.insert(row.text(0));
  schema.roles_and_types.clear();
  for (const Row& row : connection.query(std::string(queries::roles_and_types_head) + queries::roles_and_types))
    schema.roles_and_types[row.text(0)] = row.hash(1);
}

}  // namespace cistern::catalog::postgres
