// What a statement does to its connection.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/pin_reasons.hpp"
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

// What a MySQL statement leaves for FOUND_ROWS().
enum class FoundRows : std::uint8_t {
  kept,
  matched,  // A plain UPDATE, after which MySQL gives the rows that it matched. MariaDB keeps the count.
  shown,    // The rows of its result, and those that its LIMIT passes over.
  unknown,  // It may set a count that its reply does not show, as a subquery or a SHOW does.
};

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
  bool reads_diagnostics = false;  // MySQL: one of the next two.
  bool counts_rows = false;        // ROW_COUNT().
  bool reads_warnings = false;     // SHOW WARNINGS, @@warning_count and their kin.
  bool shows_warnings = false;     // The text is one SHOW of the warnings, the errors or their number.
  bool reads_last_gtid = false;    // MariaDB.
  bool hides_reads = false;  // A routine or GET DIAGNOSTICS reads one of those values, and not a call in the text.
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

  PinReasons pins;                       // That it may leave.
  std::vector<PinReasons> pins_so_far;   // After each of the first statements, if there are several.
  PinReasons unpins;                     // That are gone for certain, if the text succeeds.
  PinReasons may_unpin;                  // That only the server can say are gone.
  std::vector<HeldObject> held;          // MySQL: what `pins` are for.
  std::vector<std::string> deallocated;  // MySQL: the prepared statements that are gone, if the text succeeds.
  std::vector<std::string> assigns;  // MySQL: the user variables that it may set, in lower case and with their sign.
  bool reads_user_variables = false;
  // Lower-case names of PostgreSQL's custom settings, or MySQL's session variables, that it may set.
  std::vector<std::string> sets;
  bool sets_any = false;  // PostgreSQL: also ones whose names are not known.
  bool resets_all = false;
  bool sets_application_name = false;
  bool resets_application_name = false;  // The last thing that it does to that name is to give it its default.
  bool sets_role = false;                // MySQL.
  bool reads_last_id = false;            // currval(), lastval(), LAST_INSERT_ID() and their kin.
  bool moves_sequence = false;           // By a call. An identity or AUTO_INCREMENT column makes none.
  // PostgreSQL: those that it may move, by a call or a column, each as a name or a number. An empty one stands for any.
  std::vector<std::string> sequences;
  bool discards_sequences = false;
};

}  // namespace cistern::analysis
