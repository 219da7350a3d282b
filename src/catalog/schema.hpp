// What the monitor can see of one PostgreSQL database, or of a whole MySQL server, as an immutable value.
// Bodies are kept as SQL text; `analysis/` works out what they mean.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "invalidation/tags.hpp"

namespace cistern::catalog {

// On MySQL, `schema` is the database.
struct Name {
  std::string schema;
  std::string name;

  auto operator<=>(const Name&) const = default;
};

// How a column compares for equality. `other` has no single form for a value, and so cannot be a row key.
enum class ValueKind : std::uint8_t {
  other,
  integer,
  uuid,
  exact_text,   // Equal only when the bytes are.
  padded_text,  // The same, but for trailing spaces.
  folded_text,  // Printable ASCII is equal only when it is the same but for letter case and trailing spaces.
  bytes,        // MySQL's BINARY(n).
};

// The best place that a column has in any index. The better, the fewer rows are likely to share a value.
enum class IndexPlace : std::uint8_t { later, first, alone };

struct Column {
  std::string name;
  std::string type;  // As the server prints it, with length, sign and collation.
  ValueKind kind = ValueKind::other;
  bool indexed = false;         // Part of some index.
  bool auto_increment = false;  // Or an identity.
  bool generated = false;       // Computed, or set by ON UPDATE.
  bool hidden = false;          // Left out of an INSERT that has no column list.
  std::string type_name;        // Bare, and of the elements if it is an array.
  IndexPlace index_place = IndexPlace::later;
  std::string sequence;  // PostgreSQL: the number of the one behind `auto_increment`, if there is just one.

  void add_index(std::size_t position, std::size_t columns) {
    indexed = true;
    if (position == 0) index_place = std::max(index_place, columns == 1 ? IndexPlace::alone : IndexPlace::first);
  }
  bool operator==(const Column&) const = default;
};

struct Events {
  bool insert = false;
  bool update = false;
  bool remove = false;
  bool truncate = false;

  bool operator==(const Events&) const = default;
};

struct Trigger {
  Events events;
  bool before = false;           // Or INSTEAD OF: it may change the row.
  std::optional<Name> function;  // PostgreSQL.
  std::string body;              // MySQL's body; PostgreSQL's WHEN condition.
  std::string sql_mode;          // MySQL.

  bool operator==(const Trigger&) const = default;
};

// A foreign key, seen from the table that it refers to. Only those that change the child are listed.
struct Cascade {
  Name child;
  std::vector<std::string> parent_columns;
  std::vector<std::string> child_columns;  // In the same order.
  bool deletes_on_delete = false;
  bool updates_on_delete = false;  // SET NULL or SET DEFAULT.
  bool updates_on_update = false;

  bool operator==(const Cascade&) const = default;
};

// A valid and immediate unique index on whole columns, with no condition.
struct UniqueKey {
  std::vector<std::string> columns;
  bool is_primary = false;

  bool operator==(const UniqueKey&) const = default;
};

enum class RelationKind : std::uint8_t {
  table,
  view,
  materialized_view,
  sequence,
  foreign,       // Also MySQL's MERGE and FEDERATED: a write may land anywhere.
  untransacted,  // Unlogged, not InnoDB, or changed by cascades from a hidden table.
  system,
  unreadable,  // The monitor may not see its whole definition.
};

struct Relation {
  Name name;
  invalidation::TableId id{};
  RelationKind kind = RelationKind::table;
  std::vector<Column> columns;
  std::vector<std::string> indexes;
  std::vector<UniqueKey> unique_keys;
  std::size_t unique_indexes = 0;              // MySQL: also those on a prefix or an expression.
  bool has_column_grants = false;              // PostgreSQL.
  bool keeps_history = false;                  // MariaDB: it is system-versioned.
  std::string view_body;                       // With names qualified, but for those in pg_catalog.
  std::vector<std::string> policies;           // What a read runs: row security, and MariaDB's virtual columns.
  std::vector<std::string> write_expressions;  // The defaults, checks, indexes and policies that could do something.
  std::vector<std::string> rules;              // PostgreSQL's INSERT, UPDATE and DELETE rules, as CREATE RULE.
  std::vector<Trigger> triggers;
  std::vector<Cascade> cascades;
  std::vector<Name> references;  // PostgreSQL: the tables that its foreign keys refer to.
  std::vector<Name> parents;     // By inheritance or partitioning.
  std::vector<Name> children;
  std::uint64_t access = 0;  // A hash of all else that changes what a read gives: identity, owner, grants, options.

  bool operator==(const Relation&) const = default;
};

enum class Language : std::uint8_t {
  sql,  // Also MySQL's stored programs.
  plpgsql,
  aggregate,   // `body` calls each of its support functions.
  compiled,    // C or internal, in pg_catalog or an extension. Its volatility is believed.
  unreadable,  // Any other language, or hidden from the monitor.
};

enum class Volatility : std::uint8_t { immutable, stable, changing };

struct RoutineParameter {
  std::string name;
  std::string type_name;

  bool operator==(const RoutineParameter&) const = default;
};

struct Routine {
  Name name;
  Language language = Language::sql;
  Volatility volatility = Volatility::changing;
  bool procedure = false;
  std::string body;
  std::string argument_defaults;
  std::vector<std::string> settings;  // PostgreSQL's SET clauses, each as `name=value`.
  std::string sql_mode;               // MySQL.
  std::vector<RoutineParameter> parameters;
  std::string result_type;
  std::string extension;    // PostgreSQL: the one that it belongs to.
  bool as_definer = false;  // PostgreSQL.
  std::uint64_t access = 0;

  bool operator==(const Routine&) const = default;
};

// PostgreSQL's, but for arrays and the row types of relations.
struct Type {
  Name name;
  bool is_domain = false;
  std::vector<std::string> parts;  // The bare names of its base type, its fields' types, or a range's subtype.
  // Each is an expression. Making a value runs the checks, and using one may run a cast or a comparison.
  std::vector<std::string> checks;
  std::vector<std::string> calls;
  std::string default_value;

  bool operator==(const Type&) const = default;
};

// One that a user or an extension made in PostgreSQL.
struct Operator {
  std::string schema;
  Name function;
  std::vector<std::string> own_types;  // Those of its operands that are not built in.

  bool operator==(const Operator&) const = default;
};

// A PostgreSQL schema.
struct Namespace {
  std::uint64_t access = 0;
  std::optional<std::vector<std::string>> users;  // The roles that have USAGE. Absent if all have.
  bool has_other_objects = false;                 // Than relations and routines.

  bool operator==(const Namespace&) const = default;
};

struct Role {
  bool uses_every_schema = false;
  std::vector<std::string> inherits;  // Directly.

  bool operator==(const Role&) const = default;
};

template <typename Value>
using Named = std::map<std::string, Value, std::less<>>;

// Keyed by bare name with ASCII letters in lower case; a value holds every schema's objects, and every overload.
template <typename Object>
using ByName = std::map<std::string, std::vector<std::shared_ptr<const Object>>, std::less<>>;

// Logins between two stamps got these wide privileges and session defaults, which MySQL fixes at login.
struct PrivilegeEra {
  std::uint64_t from = 0;
  std::uint64_t until = UINT64_MAX;
  std::uint64_t privileges = 0;
};

struct Schema {
  ByName<Relation> relations;  // With pg_catalog and information_schema on PostgreSQL.
  ByName<Routine> routines;    // With pg_catalog on PostgreSQL.
  ByName<Type> types;          // Likewise.
  Named<std::vector<Operator>> operators;
  std::vector<std::string> implicit_casts;  // Calls that PostgreSQL may add between two built-in types.
  Named<Namespace> namespaces;
  Named<Role> roles;
  std::set<std::string, std::less<>> extensions;
  std::set<std::string, std::less<>> setting_prefixes;  // Of the libraries that the monitor's session has loaded.
  std::shared_ptr<const std::set<std::string, std::less<>>> variables;  // The names of MySQL's system variables.
  // SQL text that runs what the server runs by itself: events, login triggers and init_connect.
  std::vector<std::string> server_code;
  bool logins_run_code = false;
  std::string event_triggers;  // Calls of those that DDL fires.
  // PostgreSQL: any user may ask for a transaction's id, and no trigger that runs at commit could notice that. There is
  // also no rule on writes, whose rows the extended protocol would drop.
  bool tells_transaction_ids = false;
  bool names_ignore_case = false;  // MySQL's lower_case_table_names.
  std::uint64_t server_wide = 0;   // A hash of grants, casts, operators and all else that no one object owns.
  // A hash for each role and type. A new one changes no answer, while a change to an old one may change any.
  Named<std::uint64_t> roles_and_types;
  std::uint64_t server_run = 0;              // Changes when the server restarts or another takes its place.
  std::uint64_t server_identity = 0;         // A hash of the value in server_identity.hpp.
  std::uint64_t settings = 0;                // Changes when the server rereads its configuration.
  std::vector<PrivilegeEra> privilege_eras;  // MySQL: the newest few. A login in none of them shares no entry.
};

}  // namespace cistern::catalog
