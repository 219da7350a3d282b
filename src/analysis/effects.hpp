// What a statement does to its connection.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sql/tree.hpp"

namespace cistern::analysis {

// A statement that SQL's own PREPARE made, or that EXECUTE can name.
struct NamedStatement {
  std::string name;
  std::optional<std::string> text;  // Absent when it came from a variable or an expression.
};

struct TemporaryObject {
  enum class Kind : std::uint8_t { table, view, function, opaque };

  std::string name;  // In lower case.
  Kind kind = Kind::table;
  std::string code;  // A view's query, or the expressions that a write to a table runs.

  auto operator<=>(const TemporaryObject&) const = default;
};

// The text is one step of a two-phase commit.
struct PreparedTransaction {
  enum class Step : std::uint8_t { prepare, commit };

  Step step = Step::prepare;
  std::string id;
};

enum class StateChange : std::uint8_t {
  none,        // Or only what no result depends on, such as application_name.
  custom,      // Only custom settings or the role.
  reset,       // RESET ALL or DISCARD ALL, and no other change.
  settings,    // Anything that reading the state back will show.
  unknowable,  // Also temporary objects that `Effects` does not list. PostgreSQL can be asked for them, and MySQL not.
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

// What a MySQL statement leaves for FOUND_ROWS().
enum class FoundRows : std::uint8_t {
  kept,
  matched,  // A plain UPDATE, after which MySQL gives the rows that it matched. MariaDB keeps the count.
  shown,    // The rows of its result, and those that its LIMIT passes over.
  unknown,  // It may set a count that its reply does not show, as a subquery or a SHOW does.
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
  bool may_begin = false;       // May leave a transaction open: BEGIN, AND CHAIN, SET autocommit, a procedure.
  bool may_commit = false;      // Also implicitly, as MySQL's DDL, BEGIN and LOCK TABLES do.
  bool may_roll_back = false;   // ROLLBACK, also to a savepoint.
  bool plain_begin = false;     // The text is one BEGIN or START TRANSACTION.
  bool plain_end = false;       // The text is one COMMIT or ROLLBACK that ends the transaction and starts none.
  bool ends = false;            // The text holds a COMMIT or ROLLBACK, after which another transaction may begin.
  bool uses_tables = false;     // May take a snapshot or a table lock.
  bool takes_snapshot = false;  // MySQL's WITH CONSISTENT SNAPSHOT.
  bool private_view = false;    // Writes or locks rows, so the rest of its transaction cannot fill the cache.
  bool bars_reads = false;      // XA END, after which the server refuses every read until the transaction is over.
  bool locks_tables = false;    // MySQL's LOCK TABLES and FLUSH ... WITH READ LOCK.
  bool unlocks_tables = false;
  bool copies = false;             // PostgreSQL's COPY.
  bool reads_found_rows = false;   // MySQL.
  bool reads_diagnostics = false;  // MySQL's ROW_COUNT(), SHOW WARNINGS, @@warning_count and GET DIAGNOSTICS.
  bool counts_rows = false;        // Of those, ROW_COUNT().
  bool shows_warnings = false;     // The text is just SHOW WARNINGS.
  bool calculates_found_rows = false;
  FoundRows found_rows = FoundRows::kept;
  bool sets_savepoint = false;
  bool sets_transaction = false;  // May set the isolation level or access mode, of a transaction or the session.
  std::optional<sql::Isolation> isolation;  // The level that a lone BEGIN or SET TRANSACTION gives to one transaction.
  bool hides_isolation = false;             // May do the same in a way that `isolation` does not show.
  bool sets_next_transaction = false;       // MySQL's SET TRANSACTION, which the next use of a table takes up.
  bool reads_transaction = false;           // It shows whether the server has begun one.
  bool uses_cursors = false;                // PostgreSQL: it may name a portal.
  // It runs a routine. PostgreSQL keeps the plans made inside, with literals read and schemas checked as of now.
  bool leaves_plans = false;
  bool mixes_plans = false;  // And it changes settings meanwhile.
  bool discards_plans = false;
  StateChange state = StateChange::none;
  std::optional<std::string> use_database;    // The text is one USE.
  std::optional<std::uint64_t> kills;         // The text is one KILL of this connection or its query.
  bool kills_query = false;                   // Only its query.
  std::optional<std::string> drops_database;  // PostgreSQL.
  std::vector<TemporaryObject> temporaries;   // That it may create.
  std::optional<PreparedTransaction> prepared_transaction;
  std::vector<NamedStatement> prepares;
  std::vector<std::string> executes;
  std::vector<std::string> deallocates;  // An empty name stands for all.

  PinReason pin = PinReason::none;   // The one that lasts longest.
  Release releases = Release::none;  // For certain, if the text succeeds.
  // Lower-case names of PostgreSQL's custom settings, or MySQL's session variables, that it may set.
  std::vector<std::string> sets;
  bool sets_any = false;  // PostgreSQL: also ones whose names are not known.
  bool resets_all = false;
  bool sets_application_name = false;
  bool sets_role = false;       // MySQL.
  bool reads_last_id = false;   // currval(), lastval(), LAST_INSERT_ID() and their kin.
  bool moves_sequence = false;  // By a call. An identity or AUTO_INCREMENT column makes none.
};

}  // namespace cistern::analysis
