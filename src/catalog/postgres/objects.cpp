#include "catalog/postgres/objects.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "catalog/failure.hpp"
#include "catalog/names.hpp"
#include "catalog/postgres/queries.hpp"

namespace cistern::catalog::postgres {
namespace {

std::string array_of(std::span<const Oid> oids) {
  std::string text = "{";
  for (const Oid oid : oids) text.append(text.size() == 1 ? "" : ",").append(std::to_string(oid));
  return text + "}";
}

// Runs a query that takes locks. Rolling back frees them at once; a batch that fails is halved until the objects to
// blame are found.
Rows read_texts(Connection& connection, const char* sql, std::span<const Oid> oids, std::set<Oid>& blocked) {
  constexpr std::size_t batch_size = 256;  // The server's lock table is small.
  std::vector<std::span<const Oid>> batches;
  for (std::size_t start = 0; start < oids.size(); start += batch_size) {
    batches.push_back(oids.subspan(start, std::min(batch_size, oids.size() - start)));
  }
  Rows rows;
  while (!batches.empty()) {
    const auto batch = batches.back();
    batches.pop_back();
    connection.query("SAVEPOINT texts; SET LOCAL lock_timeout = '2ms'");
    try {
      for (Row& row : connection.query(sql, array_of(batch))) {
        if (row.is_null(3)) blocked.insert(row.number(0));  // Dropped since the snapshot.
        rows.push_back(std::move(row));
      }
    } catch (const Failure& failure) {
      if (failure.kind() != Failure::Kind::statement && failure.kind() != Failure::Kind::lock_timeout) throw;
      if (batch.size() == 1) {
        blocked.insert(batch.front());
      } else {
        batches.insert(batches.end(), {batch.first(batch.size() / 2), batch.subspan(batch.size() / 2)});
      }
    }
    connection.query("ROLLBACK TO texts; RELEASE texts");
  }
  return rows;
}

RelationKind relation_kind(const std::string& kind, const std::string& persistence) {
  if (kind == "v") return RelationKind::view;
  if (kind == "m") return RelationKind::materialized_view;
  if (kind == "S") return RelationKind::sequence;
  if (kind == "f") return RelationKind::foreign;
  return persistence == "u" ? RelationKind::untransacted : RelationKind::table;
}

ValueKind value_kind(const std::string& kind) {
  if (kind == "integer") return ValueKind::integer;
  if (kind == "uuid") return ValueKind::uuid;
  if (kind == "padded") return ValueKind::padded_text;
  return kind == "text" ? ValueKind::exact_text : ValueKind::other;
}

Language language(const std::string& name) {
  if (name == "sql") return Language::sql;
  if (name == "plpgsql") return Language::plpgsql;
  if (name == "aggregate") return Language::aggregate;
  return name == "compiled" ? Language::compiled : Language::unreadable;
}

Volatility volatility(const std::string& letter) {
  if (letter == "i") return Volatility::immutable;
  return letter == "s" ? Volatility::stable : Volatility::changing;
}

void add_column(Relation& relation, const Row& row) {
  relation.columns.push_back({.name = row.text(1),
                              .type = row.text(2),
                              .kind = value_kind(row.text(3)),
                              .auto_increment = row.flag(4),
                              .generated = row.flag(5),
                              .type_name = row.text(7),
                              .sequence = row.text(6)});
  relation.has_column_grants |= row.flag(10);
  relation.access = protocol::hash(row.text(1), relation.access + row.hash(8));
}

void add_index_column(Relation& relation, const Row& row) {
  if (relation.indexes.empty() || relation.indexes.back() != row.text(1)) {
    relation.indexes.push_back(row.text(1));
    if (row.flag(3)) relation.unique_keys.push_back({.is_primary = row.flag(4)});
  }
  if (row.flag(3)) relation.unique_keys.back().columns.push_back(row.text(2));
  const auto column = std::ranges::find(relation.columns, row.text(2), &Column::name);
  if (column != relation.columns.end()) column->add_index(row.number(5), row.number(6));
}

void add_cascades(std::map<Oid, Relation>& relations, const Rows& rows) {
  const auto sets = [](const std::string& action) { return action == "n" || action == "d"; };
  Oid constraint = 0;
  for (const Row& row : rows) {
    auto& cascades = relations.at(row.number(0)).cascades;
    if (std::exchange(constraint, row.number(1)) != row.number(1)) {
      cascades.push_back({.child = {row.text(2), row.text(3)},
                          .deletes_on_delete = row.text(4) == "c",
                          .updates_on_delete = sets(row.text(4)),
                          .updates_on_update = row.text(5) == "c" || sets(row.text(5))});
    }
    cascades.back().parent_columns.push_back(row.text(6));
    cascades.back().child_columns.push_back(row.text(7));
  }
}

// Cuts `(condition)` from `CREATE TRIGGER ... FOR EACH ROW WHEN (condition) EXECUTE FUNCTION ...`.
std::string when_condition(const std::string& definition) {
  constexpr std::string_view opening = " WHEN (";
  std::size_t start = std::string::npos;
  char quote = 0;
  for (std::size_t at = 0; at < definition.size(); ++at) {
    const std::string_view rest = std::string_view(definition).substr(at);
    if (quote != 0) {
      if (rest.front() == quote) quote = 0;
    } else if (rest.front() == '"' || rest.front() == '\'') {
      quote = rest.front();
    } else if (start == std::string::npos && rest.starts_with(opening)) {
      start = at + opening.size() - 1;
    } else if (start != std::string::npos && rest.starts_with(" EXECUTE FUNCTION ")) {
      return definition.substr(start, at - start);
    }
  }
  return definition;
}

Trigger trigger_of(const Row& row) {
  // The bits of pg_trigger.tgtype.
  enum : std::uint8_t { before = 2, insert = 4, remove = 8, update = 16, truncate = 32, instead = 64 };
  const auto has = [type = row.number(4)](unsigned bits) { return (type & bits) != 0; };
  return {.events = {.insert = has(insert), .update = has(update), .remove = has(remove), .truncate = has(truncate)},
          .before = has(before) || has(instead),
          .function = Name{row.text(5), row.text(6)},
          .body = when_condition(row.text(3))};
}

void add_text(Relation& relation, const Row& row) {
  const std::string kind = row.text(1);
  if (kind == "view") relation.view_body = row.text(3);
  if (kind == "rule") relation.rules.push_back(row.text(3));
  if (kind == "trigger") relation.triggers.push_back(trigger_of(row));
  if (kind == "policy") relation.policies.push_back(row.text(3));
  if (kind == "write") relation.write_expressions.push_back(row.text(3));
}

}  // namespace

Batch<Relation> read_relations(Connection& connection, const std::vector<Oid>& oids, const std::string& database) {
  Batch<Relation> batch;
  if (oids.empty()) return batch;
  const std::string wanted = array_of(oids);
  const auto owner = [&](const Row& row) -> Relation& { return batch.objects.at(row.number(0)); };
  for (const Row& row : connection.query(queries::relations, wanted)) {
    batch.objects[row.number(0)] = {.name = {row.text(1), row.text(2)},
                                    .id = invalidation::table_id(database, row.text(1), row.text(2)),
                                    .kind = relation_kind(row.text(3), row.text(4)),
                                    .access = row.hash(5)};
  }
  for (const Row& row : connection.query(queries::columns, wanted)) add_column(owner(row), row);
  for (const Row& row : connection.query(queries::indexes, wanted)) add_index_column(owner(row), row);
  add_cascades(batch.objects, connection.query(queries::cascades, wanted));
  for (const Row& row : connection.query(queries::references, wanted))
    owner(row).references.push_back({row.text(1), row.text(2)});
  for (const Row& row : connection.query(queries::kin, wanted)) {
    (row.flag(1) ? owner(row).parents : owner(row).children).push_back({row.text(2), row.text(3)});
  }
  for (const Row& row : read_texts(connection, queries::relation_texts, oids, batch.blocked)) add_text(owner(row), row);
  for (const Oid oid : batch.blocked) batch.objects.at(oid).kind = RelationKind::unreadable;
  return batch;
}

Batch<Routine> read_routines(Connection& connection, const std::vector<Oid>& oids) {
  Batch<Routine> batch;
  if (oids.empty()) return batch;
  for (const Row& row : connection.query(queries::routines, array_of(oids))) {
    Routine routine{.name = {row.text(1), row.text(2)},
                    .language = language(row.text(3)),
                    .volatility = volatility(row.text(4)),
                    .procedure = row.flag(5),
                    .body = row.text(6),
                    .extension = row.text(11),
                    .as_definer = row.flag(10),
                    .access = row.hash(8)};
    Routine& kept = batch.objects.try_emplace(row.number(0), std::move(routine)).first->second;
    if (!row.is_null(7)) kept.settings.push_back(row.text(7));
  }
  for (const Row& row : connection.query(queries::routine_parameters, array_of(oids))) {
    Routine& routine = batch.objects.at(row.number(0));
    row.flag(1) ? void(routine.result_type = row.text(3)) : routine.parameters.push_back({row.text(2), row.text(3)});
  }
  for (const Row& row : read_texts(connection, queries::routine_texts, oids, batch.blocked)) {
    Routine& routine = batch.objects.at(row.number(0));
    (row.text(1) == "body" ? routine.body : routine.argument_defaults) = row.text(3);
  }
  for (const Oid oid : batch.blocked) batch.objects.at(oid).language = Language::unreadable;
  return batch;
}

Schema read_built_ins(Connection& connection) {
  Schema schema;
  for (const Row& row : connection.query(queries::built_in_relations)) {
    add(schema.relations,
        std::make_shared<const Relation>(Relation{.name = {row.text(0), row.text(1)},
                                                  .id = invalidation::table_id("", row.text(0), row.text(1)),
                                                  .kind = RelationKind::system}));
  }
  for (const Row& row : connection.query(queries::built_in_routines)) {
    add(schema.routines, std::make_shared<const Routine>(Routine{.name = {row.text(0), row.text(1)},
                                                                 .language = Language::compiled,
                                                                 .volatility = volatility(row.text(2)),
                                                                 .result_type = row.text(3)}));
  }
  for (const Row& row : connection.query(queries::built_in_types))
    add(schema.types, std::make_shared<const Type>(Type{.name = {row.text(0), row.text(1)}}));
  return schema;
}

}  // namespace cistern::catalog::postgres
