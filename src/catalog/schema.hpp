// What the monitor can see of one PostgreSQL database, or of a whole MySQL server, as an immutable value.
// Bodies are kept as SQL text; `sql/` works out what they mean.
#pragma once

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
};

struct Column {
  std::string name;
  std::string type;  // As the server prints it, with length, sign and collation.
  ValueKind kind = ValueKind::other;
  bool indexed = false;         // Part of some index.
  bool unique = false;          // Alone in a valid, complete and immediate unique index.
  bool auto_increment = false;  // Or an identity.
  bool generated = false;       // Computed, or set by ON UPDATE.
  bool hidden = false;          // Left out of an INSERT that has no column list.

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
  bool deletes_on_delete = false;
  bool updates_on_delete = false;  // SET NULL or SET DEFAULT.
  bool updates_on_update = false;

  bool operator==(const Cascade&) const = default;
};

enum class RelationKind : std::uint8_t {
  table,
  view,
  materialized_view,
  sequence,
  foreign,       // Also MySQL's MERGE and FEDERATED: a write may land anywhere.
  untransacted,  // Unlogged, not InnoDB, system-versioned, or changed by cascades from a hidden table.
  system,
  unreadable,  // The monitor may not see its whole definition.
};

struct Relation {
  Name name;
  invalidation::TableId id{};
  RelationKind kind = RelationKind::table;
  std::vector<Column> columns;
  std::vector<std::string> indexes;
  std::size_t unique_keys = 0;                 // MySQL: how many of those are unique.
  std::string view_body;                       // With names qualified, but for those in pg_catalog.
  std::vector<std::string> policies;           // Row security, qualified likewise, and MariaDB's virtual columns.
  std::vector<std::string> write_expressions;  // Defaults, checks and indexes that call user routines or sequences.
  std::vector<std::string> rules;              // PostgreSQL's INSERT, UPDATE and DELETE rules, as CREATE RULE.
  std::vector<Trigger> triggers;
  std::vector<Cascade> cascades;
  std::vector<Name> parents;  // By inheritance or partitioning.
  std::vector<Name> children;
  std::uint64_t access = 0;  // A hash of all else that changes what a read gives: identity, owner, grants, options.

  bool operator==(const Relation&) const = default;
};

enum class Language : std::uint8_t {
  sql,         // Also PL/pgSQL and MySQL's stored programs.
  aggregate,   // `body` calls each of its support functions.
  compiled,    // C or internal, in pg_catalog or an extension. Its volatility is believed.
  unreadable,  // Any other language, or hidden from the monitor.
};

enum class Volatility : std::uint8_t { immutable, stable, changing };

struct Routine {
  Name name;
  Language language = Language::sql;
  Volatility volatility = Volatility::changing;
  bool procedure = false;
  std::string body;
  std::string argument_defaults;
  std::vector<std::string> settings;    // PostgreSQL's SET clauses, each as `name=value`.
  std::string sql_mode;                 // MySQL.
  std::vector<std::string> parameters;  // MySQL, in lower case.
  std::uint64_t access = 0;

  bool operator==(const Routine&) const = default;
};

// Keyed by bare name with ASCII letters in lower case; a value holds every schema's objects, and every overload.
template <typename Object>
using ByName = std::map<std::string, std::vector<std::shared_ptr<const Object>>, std::less<>>;

// Logins between two stamps got these server-wide and database-wide privileges, which MySQL fixes at login.
struct PrivilegeEra {
  std::uint64_t from = 0;
  std::uint64_t until = UINT64_MAX;
  std::uint64_t privileges = 0;
};

struct Schema {
  ByName<Relation> relations;  // With pg_catalog and information_schema on PostgreSQL.
  ByName<Routine> routines;    // With pg_catalog on PostgreSQL.
  // PostgreSQL's operators, and types with casts or domain checks, that run user routines: each symbol or bare type
  // name, with SQL text that calls them.
  std::multimap<std::string, std::string, std::less<>> indirect_calls;
  std::shared_ptr<const std::set<std::string, std::less<>>> variables;  // The names of MySQL's system variables.
  // SQL text that runs what the server runs by itself: events, login triggers and init_connect.
  std::vector<std::string> server_code;
  bool has_event_triggers = false;
  // PostgreSQL: any user may ask for a transaction's id, and no trigger that runs at commit could notice that. There is
  // also no rule on writes, whose rows the extended protocol would drop.
  bool tells_transaction_ids = false;
  bool names_ignore_case = false;     // MySQL's lower_case_table_names.
  std::uint64_t server_wide = 0;      // A hash of roles, types, schemas, grants and all else that no one object owns.
  std::uint64_t server_run = 0;       // Changes when the server restarts or another takes its place.
  std::uint64_t server_identity = 0;  // A hash of the value in server_identity.hpp.
  std::uint64_t settings = 0;         // Changes when the server rereads its configuration.
  std::vector<PrivilegeEra> privilege_eras;  // MySQL: the newest few. A login in none of them shares no entry.
};

}  // namespace cistern::catalog
