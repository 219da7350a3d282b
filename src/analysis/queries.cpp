#include "analysis/queries.hpp"

#include "analysis/calls.hpp"
#include "analysis/definitions.hpp"
#include "analysis/expressions.hpp"
#include "analysis/found_rows.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

using sql::Source;

// As PostgreSQL names an output that has no alias. Empty where that is not certain.
std::string_view name_of_output(const sql::Expression& value) {
  using Kind = sql::Expression::Kind;
  if (value.kind == Kind::cast) return name_of_output(value.operands.front());
  const bool is_named = value.kind == Kind::column || value.kind == Kind::field || value.kind == Kind::call;
  return is_named ? std::string_view(value.name.name) : std::string_view();
}

Row analyse_outputs(const std::vector<sql::Output>& outputs, const Scope& scope, bool merges_columns) {
  Row row;
  for (const auto& [value, alias, is_alias_string] : outputs) {
    const ValueClass value_class = analyse_expression(value, scope);
    if (value.kind != sql::Expression::Kind::all_columns) {
      row.append({{{alias.empty() ? std::string(name_of_output(value)) : alias, value_class}}});
    } else if (!value.operands.empty() || (merges_columns && value.name.qualifier.empty())) {
      row.is_complete = false;
    } else if (value.name.qualifier.empty()) {
      for (const ScopeTable& table : scope.tables) row.append(table.row);
    } else {
      const ScopeTable* const table = scope.find_table(value.name.qualifier);
      row.append(table != nullptr ? table->row : Row{{}, false});
    }
    scope.reach.spend(row.columns.size() / 16);
  }
  return row;
}

Row read_table(const Source& source, const Scope& scope) {
  if (source.rows != Source::Rows::current) {
    // A moment of the past may be given as a bare time, or lie ahead.
    scope.findings().bypass(Reason::volatile_value);
    scope.findings().spans_rows = true;
  }
  const ScopeTable* const common = scope.find_common_table(source.name);
  if (common == nullptr) {
    const Relations found = read_relation(scope.reach, source.name, scope.code);
    return scope.reach.temporaries.relations(source.name).empty() ? row_of(scope.reach, found) : Row{{}, false};
  }
  // MySQL and MariaDB differ on where a common table is seen, and in which letter case.
  if (scope.mysql()) {
    for (const auto* namesake : resolve_relation(scope.reach, source.name, scope.code)) {
      scope.reach.read(*namesake);
      scope.findings().read_by_code.insert(namesake);
    }
  }
  return common->row;
}

Row read_function(const Source& source, const Scope& scope) {
  std::vector<ValueClass> classes;
  for (const sql::Expression& call : source.expressions) classes.push_back(analyse_expression(call, scope));
  Row row;
  for (const sql::Type& type : source.column_types) {
    row.columns.push_back({{}, class_of_type(scope.reach, type.name.name)});
    convert_class(scope.reach, ValueClass::text, row.columns.back().value_class);
    convert_to_type(type.name, scope);
  }
  if (!row.columns.empty()) return source.expressions.size() == 1 ? row : Row{{}, false};
  // Only a function that is known to give no row has one column, named like the table.
  const bool is_scalar =
      classes.size() == 1 && sql::one_of(source.name.name, {"generate_series", "generate_subscripts"});
  if (is_scalar) return {{{source.label(), classes.front()}}, false};
  return {{}, false};
}

// Returns whether a join in it merges columns.
bool add_source(const Source& source, Scope& scope, const std::function<bool(const Source&)>& is_only_written = {}) {
  Row row;
  bool merges_columns = source.merges_columns;
  if (source.kind == Source::Kind::join) {
    for (const Source& side : source.sides) merges_columns |= add_source(side, scope, is_only_written);
    if (merges_columns) use_operator(scope.reach, "=", {}, scope.code);
    row.is_complete = false;
  } else if (source.kind == Source::Kind::function) {
    row = read_function(source, scope);
  } else if (source.query) {
    row = analyse_query(*source.query, scope);
  } else if (is_only_written && is_only_written(source)) {
    row = row_of(scope.reach, scope.reach.names.relations(source.name, scope.code.path));
  } else {
    row = read_table(source, scope);
  }
  if (source.kind != Source::Kind::function) analyse_expressions(source.expressions, scope);
  row.rename(source.column_aliases);
  if (source.kind != Source::Kind::join || !source.alias.empty())
    scope.tables.push_back({source.label(), std::move(row)});
  return merges_columns;
}

Row analyse_select(const sql::Select& select, Scope& scope) {
  bool merges_columns = false;
  for (const Source& source : select.from) merges_columns |= add_source(source, scope);
  Row row = analyse_outputs(select.outputs, scope, merges_columns);
  if (select.where) analyse_expression(*select.where, scope);
  // The later clauses can name outputs too.
  scope.tables.push_back({{}, {row.columns}});
  analyse_expressions(select.grouping, scope);
  const bool counts_unseen = select.counts_found_rows && scope.code.origin != Origin::client;
  if (counts_unseen || select.refuses_cache) scope.findings().bypass(Reason::side_effect);
  scope.effects().calculates_found_rows |= select.counts_found_rows;
  // The server restores the count after a function or a trigger.
  const bool may_set_count =
      scope.code.origin == Origin::client || (scope.code.origin == Origin::expression && !select.from.empty());
  if (scope.mysql() && may_set_count) doubt_found_rows(scope.effects());
  return row;
}

void merge_rows(Row& into, const Row& other, Reach& reach) {
  for (std::size_t index = 0; index < into.columns.size(); ++index) {
    ValueClass& own = into.columns[index].value_class;
    own = merge_classes(reach, own,
                        index < other.columns.size() ? other.columns[index].value_class : ValueClass::unknown);
  }
}

Row analyse_value_rows(const sql::ValueRows& values, const Scope& scope) {
  Row result;
  for (const sql::Expressions& cells : values.rows) {
    Row row;
    for (const sql::Expression& cell : cells) {
      const ValueClass value_class = analyse_expression(cell, scope);
      row.is_complete &= cell.kind != sql::Expression::Kind::all_columns;
      if (row.is_complete) row.columns.push_back({"column" + std::to_string(row.columns.size() + 1), value_class});
    }
    &cells == &values.rows.front() ? void(result = std::move(row)) : merge_rows(result, row, scope.reach);
  }
  return result;
}

Row analyse_set_operation(const sql::SetOperation& operation, Scope& scope) {
  Row result = analyse_query(operation.operands.front(), scope);
  for (const sql::Query& operand : std::span(operation.operands).subspan(1))
    merge_rows(result, analyse_query(operand, scope), scope.reach);
  scope.tables.push_back({{}, result});
  return result;
}

// Whether MySQL's joined UPDATE or DELETE may write this table of its list.
bool is_written(const sql::Write& write, const Source& source, const Scope& scope) {
  const auto names_it = [&](const std::string& label) {
    return !sql::is_ascii(label) || scope.same(label, source.label());
  };
  if (write.verb == sql::Write::Verb::remove)
    return write.deleted.empty() || std::ranges::any_of(write.deleted, names_it, &sql::Name::name);
  return std::ranges::any_of(write.assignments, [&](const sql::ColumnAssignment& each) {
    return each.column.qualifier.empty() || names_it(each.column.qualifier);
  });
}

// MySQL may also write through a query in FROM.
void collect_targets(const Source& source, const sql::Write& write, const Scope& scope,
                     std::vector<const Source*>& out) {
  if (source.kind == Source::Kind::table && is_written(write, source, scope)) out.push_back(&source);
  for (const Source& side : source.sides) collect_targets(side, write, scope, out);
  const bool is_named =
      source.query && (!write.deleted.empty() || std::ranges::any_of(write.assignments, [&](const auto& each) {
        return scope.same(each.column.qualifier, source.alias);
      }));
  if (is_named && is_written(write, source, scope)) scope.findings().write_anywhere();
}

Row analyse_write(const sql::Write& write, Scope& scope) {
  if (write.rows) analyse_query(*write.rows, scope);
  std::vector<const Source*> targets;
  const bool may_join =
      scope.mysql() && (write.verb == sql::Write::Verb::update || write.verb == sql::Write::Verb::remove);
  if (may_join) {
    for (const Source& source : write.sources) collect_targets(source, write, scope, targets);
    if (targets.empty()) targets = tables_in(write.sources);
  } else {
    targets.push_back(&write.sources.front());
  }
  Columns assigned;
  if (write.verb != sql::Write::Verb::merge && !write.splits_rows) assigned.emplace();
  for (const sql::ColumnAssignment& each : write.assignments) {
    if (assigned) assigned->insert(sql::folded(each.column.name));
  }
  for (const Source* target : targets) {
    const bool is_common = may_join && scope.find_common_table(target->name) != nullptr;
    if (!is_common || !scope.reach.names.relations(target->name, scope.code.path).empty())
      write_relation(scope.reach, target->name, events_of(write), assigned, scope.code, &write);
  }
  const auto is_target = [&](const Source& source) { return std::ranges::count(targets, &source) > 0; };
  for (const Source& source : write.sources) add_source(source, scope, is_target);
  if (!scope.tables.empty() && !write.assignments.empty() && write.rows)
    scope.tables.push_back({"excluded", scope.tables.front().row});
  for (const sql::ColumnAssignment& each : write.assignments) {
    if (each.value) analyse_expression(*each.value, scope);
  }
  if (write.where) analyse_expression(*write.where, scope);
  analyse_expressions(write.conflict_key, scope);
  analyse_expressions(write.others, scope);
  scope.findings().bypass(scope.code.origin == Origin::client ? Reason::not_a_read : Reason::side_effect);
  return analyse_outputs(write.returning, scope, true);
}

void add_common_tables(const sql::Query& query, Scope& scope) {
  if (query.is_recursive) {
    for (const sql::CommonTable& table : query.with) scope.common_tables.push_back({table.name, {{}, false}});
  }
  for (const sql::CommonTable& table : query.with) {
    Row row = analyse_query(*table.query, scope);
    row.rename(table.column_aliases);
    scope.common_tables.push_back({table.name, std::move(row)});
  }
}

void analyse_into(const sql::Into& into, const Row& row, const Scope& scope) {
  using enum sql::Into::Kind;
  if (into.kind != variables || scope.code.origin != Origin::routine) scope.findings().bypass(Reason::side_effect);
  if ((into.kind == table || into.kind == temporary_table) && !scope.findings().only_plans)
    create_table_into(into, scope);
  analyse_expressions(into.variables, scope);
  assign_variables(into.variables, row, scope);
}

}  // namespace

catalog::Events events_of(const sql::Write& write) {
  using enum sql::Write::Verb;
  if (write.verb == merge) return {.insert = true, .update = true, .remove = true};
  // Rows that reach beyond a portion are split.
  return {.insert = write.verb == insert || write.verb == replace || write.splits_rows,
          .update = !write.assignments.empty() || write.splits_rows,
          .remove = write.verb == remove || write.verb == replace};
}

Row analyse_query(const sql::Query& query, const Scope& outer) {
  Scope scope(&outer);
  add_common_tables(query, scope);
  Row row;
  if (const auto* select = std::get_if<sql::Select>(&query.body)) row = analyse_select(*select, scope);
  if (const auto* values = std::get_if<sql::ValueRows>(&query.body)) row = analyse_value_rows(*values, scope);
  if (const auto* operation = std::get_if<sql::SetOperation>(&query.body))
    row = analyse_set_operation(*operation, scope);
  if (const auto* write = std::get_if<sql::Write>(&query.body)) row = analyse_write(*write, scope);
  analyse_expressions(query.order, scope);
  analyse_expressions(query.limits, scope);
  if (query.offset) analyse_expression(*query.offset, scope);
  if (query.into) analyse_into(*query.into, row, scope);
  if (query.locks_rows) {
    scope.findings().bypass(Reason::locking_read);
    scope.effects().private_view = true;
  }
  return row;
}

std::vector<const Source*> tables_in(std::span<const Source> sources) {
  std::vector<const Source*> tables;
  for (const Source& source : sources) {
    if (source.kind == Source::Kind::table && source.column_aliases.empty()) tables.push_back(&source);
    if (source.alias.empty()) std::ranges::copy(tables_in(source.sides), std::back_inserter(tables));
  }
  return tables;
}

}  // namespace cistern::analysis
