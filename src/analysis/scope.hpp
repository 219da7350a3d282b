// The names that a query block or a routine's block can see: common tables, the tables in FROM, and variables.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/reach.hpp"
#include "analysis/value_classes.hpp"

namespace cistern::analysis {

struct NamedValue {
  std::string name;
  ValueClass value_class = ValueClass::unknown;
};

// The columns of a result.
struct Row {
  std::vector<NamedValue> columns;
  bool is_complete = true;  // Otherwise others may follow these.

  void append(const Row& other);
  void rename(const std::vector<std::string>& aliases);
};

struct ScopeTable {
  std::string label;
  Row row;
};

struct ScopeVariable {
  std::string name;
  ValueClass value_class = ValueClass::unknown;
  std::optional<Row> fields;  // Of a row. A record, which takes any row as it is, has an incomplete one.
};

class Scope {
 public:
  Scope(Reach& state, const Code& source) : reach(state), code(source) {}
  explicit Scope(const Scope* outer) : reach(outer->reach), code(outer->code), outer_(outer) {}

  [[nodiscard]] Findings& findings() const { return reach.findings; }
  [[nodiscard]] Effects& effects() const { return reach.findings.plan.effects; }
  [[nodiscard]] bool mysql() const { return reach.mysql(); }

  // Each looks in this scope, and then in those around it.
  [[nodiscard]] const ScopeTable* find_common_table(const sql::Name& name) const;
  [[nodiscard]] const ScopeTable* find_table(std::string_view label) const;
  [[nodiscard]] const ScopeVariable* find_variable(std::string_view name) const;
  // Absent if no table in scope is known to have it.
  [[nodiscard]] std::optional<ValueClass> find_column(const sql::Name& name) const;
  [[nodiscard]] std::optional<ValueClass> find_in(const Row& row, std::string_view column) const;
  // As the server compares the names of columns and variables.
  [[nodiscard]] bool same(std::string_view left, std::string_view right) const;

  Reach& reach;
  const Code& code;
  std::vector<ScopeTable> common_tables;
  std::vector<ScopeTable> tables;
  std::vector<ScopeVariable> variables;

 private:
  template <typename Item>
  const Item* find(std::vector<Item> Scope::* list, std::string Item::* key, std::string_view wanted) const;

  const Scope* outer_ = nullptr;
};

// What the relations that one name could mean have in common.
Row row_of(Reach& reach, const Relations& relations);

}  // namespace cistern::analysis
