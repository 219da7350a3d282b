// What a statement reads, writes and does to its connection. Everything here over-approximates.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/schema.hpp"
#include "catalog/source.hpp"
#include "invalidation/tags.hpp"
#include "protocol/parameter.hpp"
#include "sql/reason.hpp"
#include "sql/scan.hpp"

namespace cistern::sql {

// A statement that SQL's own PREPARE made, or that EXECUTE can name.
struct NamedStatement {
  std::string name;
  std::optional<std::string> text;  // Absent when it came from a variable or an expression.
};

struct Context {
  Syntax syntax;
  const catalog::Schema* schema = nullptr;  // Null while there is no catalog.
  // The schemas searched after pg_catalog, or MySQL's current database. When absent, a name may be in any of them.
  std::optional<std::span<const std::string>> search_path;
  // Lower-case names that may be temporary tables. They may have been dropped, so a write also marks a real namesake.
  std::span<const std::string> temporary_tables;
  // The text of a statement that EXECUTE names, if it is known.
  std::function<std::optional<std::string>(std::string_view name)> find_prepared;
  bool outdated = false;  // The open transaction has redefined something that the text runs.
};

enum class Isolation : std::uint8_t { read_uncommitted, read_committed, repeatable_read, serializable };

enum class StateChange : std::uint8_t {
  none,        // Or only what no result depends on, such as application_name.
  custom,      // Only custom settings or the role.
  reset,       // RESET ALL or DISCARD ALL, and no other change.
  settings,    // Anything that reading the state back will show.
  unknowable,  // MySQL's dynamic SQL, which may make temporary tables, or temporary views, triggers and routines.
};

// What a statement may leave on its server connection that cannot follow the client to another.
enum class PinReason : std::uint8_t {
  none,
  temporary_object,
  listen,
  named_lock,
  user_variable,
  held_cursor,
  prepared_statement,
  table_lock,     // LOCK TABLES.
  read_lock,      // FLUSH ... WITH READ LOCK or FOR EXPORT.
  server_lock,    // A backup's lock, or XA.
  connection_id,  // Whoever learns it may use it to cancel.
  unknown_code,   // Which may also do all that `sets` and the flags beside it describe.
  settings,       // One that cannot be read back or set again.
  other,
};

// What ends a pin before the connection ends. Each also ends the pins of those before it.
enum class Release : std::uint8_t { none, begin, unlock_tables, discard_all, disconnect };

constexpr Release release_of(PinReason reason) {
  switch (reason) {
    case PinReason::none: return Release::none;
    case PinReason::table_lock: return Release::begin;
    case PinReason::read_lock: return Release::unlock_tables;
    case PinReason::unknown_code:
    case PinReason::other: return Release::disconnect;
    default: return Release::discard_all;
  }
}

// The one that is harder to end, or else the first.
constexpr PinReason longer_lasting(PinReason first, PinReason second) {
  return release_of(second) > release_of(first) ? second : first;
}

// What the connection must keep track of. For several statements in one text, the union.
struct Effects {
  bool may_begin = false;      // May leave a transaction open: BEGIN, AND CHAIN, SET autocommit, a procedure.
  bool may_commit = false;     // Also implicitly, as MySQL's DDL, BEGIN and LOCK TABLES do.
  bool may_roll_back = false;  // ROLLBACK, also to a savepoint.
  bool plain_begin = false;    // The text is one BEGIN or START TRANSACTION.
  bool plain_end = false;      // The text is one COMMIT or ROLLBACK that ends the transaction and starts none.
  bool ends = false;           // The text holds a COMMIT or ROLLBACK, after which another transaction may begin.
  bool uses_tables = false;    // May take a snapshot or a table lock.
  bool private_view = false;   // Writes or locks rows, so the rest of its transaction cannot use the cache.
  bool locks_tables = false;   // MySQL's LOCK TABLES and FLUSH ... WITH READ LOCK.
  bool unlocks_tables = false;
  bool copies = false;             // PostgreSQL's COPY.
  bool reads_found_rows = false;   // MySQL.
  bool reads_diagnostics = false;  // MySQL's ROW_COUNT(), SHOW WARNINGS, @@warning_count and GET DIAGNOSTICS.
  bool counts_rows = false;        // Of those, ROW_COUNT().
  bool shows_warnings = false;     // The text is just SHOW WARNINGS.
  bool calculates_found_rows = false;
  bool finds_unsent_rows = false;  // As INSERT ... SELECT does, which also sets FOUND_ROWS().
  bool sets_savepoint = false;
  bool sets_transaction = false;       // May set the isolation level or access mode, of a transaction or the session.
  std::optional<Isolation> isolation;  // The level that a lone BEGIN or SET TRANSACTION gives to one transaction.
  bool hides_isolation = false;        // May do the same in a way that `isolation` does not show.
  StateChange state = StateChange::none;
  std::optional<std::string> use_database;    // The text is one USE.
  std::optional<std::uint64_t> kills;         // The text is one KILL of this connection or its query.
  bool kills_query = false;                   // Only its query.
  std::optional<std::string> drops_database;  // PostgreSQL.
  std::vector<std::string> temporary_tables;  // Lower-case names that it may create.
  std::vector<NamedStatement> prepares;
  std::vector<std::string> deallocates;  // An empty name stands for all.

  PinReason pin = PinReason::none;   // The one that lasts longest.
  Release releases = Release::none;  // For certain, if the text succeeds.
  // Lower-case names of PostgreSQL's custom settings, or MySQL's session variables, that it may set.
  std::vector<std::string> sets;
  bool sets_application_name = false;
  bool sets_role = false;       // MySQL.
  bool reads_last_id = false;   // currval(), lastval(), LAST_INSERT_ID() and their kin.
  bool moves_sequence = false;  // By a call. An identity or AUTO_INCREMENT column makes none.
};

using protocol::Parameter;

// One execution. A parameter past the end of `parameters` is unknown.
struct Values {
  std::string_view text;
  std::span<const Literal> literals;
  std::span<const Parameter> parameters;
};

struct RowKeys;

struct Filter {
  catalog::Name table;
  std::string column;
  std::string create_index;  // The statement that would index it.
};

// Where an execution has the offset of its LIMIT.
struct Offset {
  std::uint32_t ordinal = 0;
  bool is_parameter = false;
};

struct Plan {
  std::uint64_t digest = 0;
  std::string digest_text;  // No literal or comment is left in it, and it is at most 4 KB.

  Reason bypass = Reason::none;  // `none` for a read that may be cached.
  bool is_read = false;          // One SELECT, VALUES or TABLE that writes nothing, whether cacheable or not.
  bool is_plain_write = false;   // One INSERT, UPDATE, DELETE, MERGE or query that writes, without parameters.
  Effects effects;
  std::optional<Offset> offset;  // MySQL.

  bool bound_to_literals = false;    // The plan holds only for this very text.
  bool bound_to_connection = false;  // It asked `find_prepared` or is `outdated`, so it must not be remembered.
  bool wants_state = false;          // It would be more exact if the search path and the syntax were known.
  bool has_unresolved_name = false;  // A newer catalog might make it more exact.
  bool has_string_literals = false;  // Whose meaning PostgreSQL fixes when it prepares the statement.

  std::vector<std::string> tables;  // All relations read or written, as `schema.name`, through views and routines.
  std::vector<std::string> written_tables;  // Those of them that it writes.
  std::vector<Filter> unindexed_filters;
  std::vector<std::string> settings;  // PostgreSQL: every name given to current_setting(), at any depth.

  // `all_definitions`, and the definition tag of each relation and user routine that the plan rests on.
  std::vector<invalidation::Tag> definitions;
  // Those that could make it write if they changed: of views, policies and user routines. Empty if it runs none.
  std::vector<invalidation::Tag> user_code;
  std::uint64_t schema_hash =
      0;  // Of what those tags stand for, so that instances of a fleet can tell that they agree.
  std::uint64_t columns_hash = 0;  // Of the names and column types of the relations that the text names.

  // Covers every execution without looking at values. Empty when nothing cacheable is written; `all_rows` when the
  // reach is unknown.
  std::vector<invalidation::Tag> table_writes;

  std::optional<invalidation::SchemaChange> change;  // The catalog must reload after this commits...
  std::vector<invalidation::Tag> redefines;          // ...and these stay held until it has.

  std::shared_ptr<const RowKeys> row_keys;
};

inline bool writes_or_redefines(const Plan& plan) { return !plan.table_writes.empty() || plan.change; }
inline bool writes_only_rows(const Plan& plan) { return !plan.table_writes.empty() && !plan.change; }

// Takes time linear in the text, at any depth of nesting.
Plan analyse(std::string_view text, const Context& context);

// The plan for a statement whose text is not known: it may do anything.
Plan opaque_plan(Engine engine, Reason reason);

struct ReadTags {
  Reason bypass = Reason::none;         // From a value, such as 'now'. The tags are still filled in.
  std::vector<invalidation::Tag> tags;  // Without the plan's definitions and `all_rows`.
  // When the result has exactly `all_found` rows no insert can change it, and `unless_all_found` may be dropped.
  std::vector<invalidation::Tag> unless_all_found;
  std::optional<std::uint64_t> all_found;
};

// For a plan whose `bypass` is `none` or `volatile_value`. Clears `out` first.
void read_tags(const Plan& plan, const Values& values, ReadTags& out);

// Each table that a read is pinned to rows of, with the column, as `schema.name(column)`.
std::vector<std::string> row_key_names(const Plan& plan);

// Appends the tags that this execution marks: as `table_writes`, but by row where that can be proved.
void write_tags(const Plan& plan, const Values& values, std::vector<invalidation::Tag>& out);

}  // namespace cistern::sql
