// The columns of each table and subquery in a read, and which of them a name means.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "analysis/conditions.hpp"
#include "analysis/names.hpp"

namespace cistern::analysis {

// The weakest first.
enum class Usage : std::uint8_t {
  none,
  shown,    // Its value reaches the result only in the row that it belongs to.
  joins,    // It also decides whether its own row is found by the LEFT JOIN that names its table.
  selects,  // It may decide which rows the result holds, their order, or a value in another row.
};

// Dropping the rows in which a field has none of these values would leave the result as it is.
struct Restriction {
  const catalog::Column* compared;
  Operands values;
};

struct Field {
  // Also uses what it is computed from.
  void use(Usage how);
  // Also restricts the fields that this one passes restrictions to.
  void restrict(const std::shared_ptr<const Restriction>& restriction);

  std::string name;                         // Empty if it is not known.
  const catalog::Column* column = nullptr;  // Set if it compares as that column does.
  const Field* original = nullptr;          // The table's field that it is, or is a plain copy of.
  bool is_hidden = false;                   // From `*`.
  std::vector<Field*> inputs;
  std::vector<Field*> passes_to;
  Usage usage = Usage::none;
  std::vector<std::shared_ptr<const Restriction>> restrictions;
};

// What stands in FROM, or the result of a query.
struct Fields {
  std::string label;
  std::string schema;  // Of a table with no alias.
  std::vector<Field*> listed;
  Field* whole = nullptr;   // The whole row, with all that is not listed.
  bool is_complete = true;  // Otherwise there are other columns, at any positions.
};

// The names that an expression can see.
struct FieldScope {
  const FieldScope* outer = nullptr;
  std::span<const Fields> tables;
  std::size_t first_certain = 0;        // The server may hide the tables before this, as from ON or without LATERAL.
  const Fields* outputs = nullptr;      // In the clauses that can name them.
  std::span<const std::string> merged;  // The columns of USING.
  bool merges_any = false;              // NATURAL.
};

struct Resolved {
  std::vector<Field*> fields;  // All that it may mean or use.
  Field* only = nullptr;       // Set if the statement is an error unless it means this.
};

Resolved resolve_field(const sql::Name& name, const FieldScope& scope, Engine engine);
// The tables that `*` or `label.*` may stand for.
std::vector<const Fields*> resolve_star(const sql::Name& name, const FieldScope& scope);
bool same_column_name(std::string_view left, std::string_view right, Engine engine);

}  // namespace cistern::analysis
