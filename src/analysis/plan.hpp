// What a statement reads, writes and does to its connection. Everything here over-approximates.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/diagnosis.hpp"
#include "analysis/effects.hpp"
#include "analysis/reason.hpp"
#include "analysis/row_order.hpp"
#include "analysis/session_statement.hpp"
#include "catalog/schema.hpp"
#include "invalidation/schema_change.hpp"
#include "invalidation/tags.hpp"
#include "protocol/parameter.hpp"
#include "rules/routine_declaration.hpp"
#include "sql/scan.hpp"

namespace cistern::analysis {

struct Context {
  sql::Syntax syntax;
  const catalog::Schema* schema = nullptr;  // Null while there is no catalog.
  // The schemas searched after pg_catalog, or MySQL's current database. When absent, a name may be in any of them.
  std::optional<std::span<const std::string>> search_path;
  std::string_view role;  // PostgreSQL's current one. Empty if it is not known.
  // They may have been dropped, so a write also marks a real namesake.
  std::span<const TemporaryObject> temporaries;
  bool has_unlisted_temporaries = false;  // PostgreSQL.
  bool has_plain_strings = true;          // MySQL: a string of ASCII is those same bytes to the server.
  std::span<const rules::RoutineDeclaration> declarations;
  // The text of a statement that EXECUTE names, if it is known.
  std::function<std::optional<std::string>(std::string_view name)> find_prepared;
  bool outdated = false;  // The open transaction has redefined something that the text runs.
};

// In `Plan::settings`: every custom setting, since it runs a library that may read any.
inline constexpr std::string_view custom_settings = "*";

// What may stay done when the first statement of a text fails.
enum class Atomicity : std::uint8_t {
  atomic,
  partial,   // A part of that statement.
  scripted,  // Whole statements that it runs, whose errors look like its own.
};

using protocol::Parameter;

// One execution. A parameter past the end of `parameters` is unknown.
struct Values {
  std::string_view text;
  std::span<const sql::Literal> literals;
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
  std::string digest_text;    // No literal or comment is left in it, and it is at most 4 KB.
  std::string proxysql_text;  // The same, as ProxySQL spells it.

  Reason bypass = Reason::none;     // `none` for a read that may be cached.
  bool is_read = false;             // One SELECT, VALUES or TABLE that writes nothing, whether cacheable or not.
  bool is_plain_write = false;      // One INSERT, UPDATE, DELETE, MERGE or query that writes, without parameters.
  bool counts_its_changes = false;  // If the server reports no affected row, it has changed nothing.
  Obstacle obstacle;
  RowOrder row_order;
  Effects effects;
  SessionStatement session;
  Atomicity atomicity = Atomicity::atomic;
  std::string missing_procedure;  // The text is one CALL of this, which the catalog lacks.
  std::optional<Offset> offset;   // MySQL.
  std::string snapshot_table;     // MySQL: one of a read's InnoDB tables, quoted.

  bool bound_to_literals = false;    // The plan holds only for this very text.
  bool bound_to_connection = false;  // It asked `find_prepared` or is `outdated`, so it must not be remembered.
  bool wants_state = false;          // It would be more exact if the search path and the syntax were known.
  bool has_unresolved_name = false;  // A newer catalog might make it more exact.
  bool lacks_usage = false;          // It names a schema that the role may not use, so only an old plan could answer.
  bool has_string_literals = false;  // Whose meaning PostgreSQL fixes when it prepares the statement.

  std::vector<std::string> tables;  // All relations read or written, as `schema.name`, through views and routines.
  std::vector<std::string> written_tables;  // Those of them that it writes.
  std::vector<std::string> base_tables;     // Those that it reads and that hold rows.
  std::vector<Filter> unindexed_filters;
  std::vector<std::string> settings;  // PostgreSQL: every name given to current_setting(), at any depth.

  // `all_definitions`, and the definition tag of each relation and user routine that the plan rests on.
  std::vector<invalidation::Tag> definitions;
  // Those that could make it write if they changed: of views, policies and user routines. Empty if it runs none.
  std::vector<invalidation::Tag> user_code;
  std::uint64_t schema_hash = 0;   // Of what those tags stand for. It shows a fleet's instances that they agree.
  std::uint64_t columns_hash = 0;  // Of the relations that the text names, its routines' signatures and its row types.

  // Covers every execution without looking at values. Empty when nothing cacheable is written; `all_rows` when the
  // reach is unknown.
  std::vector<invalidation::Tag> table_writes;

  std::optional<invalidation::SchemaChange> change;  // The catalog must reload after this commits...
  std::vector<invalidation::Tag> redefines;          // ...and these stay held until it has.

  std::shared_ptr<const RowKeys> row_keys;  // Null if it may write anywhere.
};

inline bool writes_or_redefines(const Plan& plan) { return !plan.table_writes.empty() || plan.change; }
inline bool writes_only_rows(const Plan& plan) { return !plan.table_writes.empty() && !plan.change; }

// Its time and memory are bounded: a text that would take more counts as not understood.
Plan analyse(std::string_view text, const Context& context);

// The plan for a statement whose text is not known: it may do anything.
Plan opaque_plan(Engine engine, Reason reason);

}  // namespace cistern::analysis
