#include "analysis/triggers.hpp"

#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

bool is_trigger_row(std::string_view name) { return sql::one_of(sql::folded(name), {"new", "old"}); }

// Each of these returns false if the body may change any column.
bool add_target(const sql::Expression& target, NameSet& columns) {
  using Kind = sql::Expression::Kind;
  if (target.kind == Kind::field || target.kind == Kind::cast || target.is(Kind::operation, "[]"))
    return target.operands.empty() || add_target(target.operands.front(), columns);
  if (target.kind != Kind::column) return true;
  const sql::Name& name = target.name;
  // The row may itself be qualified, by the function's name.
  if (is_trigger_row(name.name) || !sql::is_ascii(name.name)) return false;
  if (is_trigger_row(name.outer_qualifier)) columns.insert(sql::folded(name.qualifier));
  if (is_trigger_row(name.qualifier)) columns.insert(sql::folded(name.name));
  return true;
}

bool add_targets(const sql::Expressions& targets, NameSet& columns) {
  return std::ranges::all_of(targets, [&](const sql::Expression& target) { return add_target(target, columns); });
}

bool returns_trigger_row(const sql::Statement& source) {
  const auto* const query = std::get_if<sql::Query>(&source.node);
  const auto* const select = query != nullptr ? std::get_if<sql::Select>(&query->body) : nullptr;
  if (select == nullptr || select->outputs.size() != 1 || !select->from.empty()) return false;
  const auto is_row = [](const sql::Expression& value) {
    return value.is(sql::Expression::Kind::constant, "null") ||
           (value.kind == sql::Expression::Kind::column && value.name.qualifier.empty() &&
            is_trigger_row(value.name.name));
  };
  const sql::Expression& value = select->outputs.front().value;
  return is_row(value) ||
         (value.is(sql::Expression::Kind::call, "coalesce") && std::ranges::all_of(value.operands, is_row));
}

bool add_assigned(const sql::Statement& statement, NameSet& columns) {
  const auto& node = statement.node;
  if (const auto* block = std::get_if<sql::Block>(&node)) {
    const auto hides_row = [](const sql::Variable& each) {
      return is_trigger_row(each.name) || (each.is_alias && is_trigger_row(each.type.name.name));
    };
    return std::ranges::none_of(block->variables, hides_row) &&
           std::ranges::all_of(block->statements, [&](const auto& each) { return add_assigned(each, columns); });
  }
  if (const auto* assignment = std::get_if<sql::Assignment>(&node)) {
    if (assignment->returns) return !assignment->source || returns_trigger_row(*assignment->source);
    return add_targets(assignment->targets, columns);
  }
  if (const auto* setting = std::get_if<sql::Setting>(&node)) {
    return std::ranges::all_of(setting->items, [&](const auto& item) { return add_target(item.target, columns); }) &&
           (!setting->statement || add_assigned(*setting->statement, columns));
  }
  if (const auto* command = std::get_if<sql::Command>(&node)) {
    // Dynamic SQL has an INTO of its own, and a procedure assigns its output arguments.
    return command->verb != sql::Command::Verb::execute_text && add_targets(command->outputs, columns) &&
           (command->verb != sql::Command::Verb::call || add_targets(command->expressions, columns));
  }
  const auto* const query = std::get_if<sql::Query>(&node);
  return query == nullptr || !query->into || add_targets(query->into->variables, columns);
}

// MariaDB lets a stored function assign its arguments, in any expression.
void add_function_arguments(const sql::Tokens& tokens, const Names& names, NameSet& columns) {
  for (std::size_t call = 0; call < tokens.size(); ++call) {
    if (!tokens.is_name(call) || !tokens.is(call + 1, "(") ||
        names.routines({.name = tokens.name(call)}, std::nullopt).empty())
      continue;
    for (std::size_t at = call + 2; at < tokens.after(call + 1); ++at) {
      if (tokens.is_name(at) && is_trigger_row(tokens.name(at)) && tokens.is(at + 1, ".") && tokens.is_name(at + 2))
        columns.insert(sql::folded(tokens.name(at + 2)));
    }
  }
}

bool add_assigned(std::string_view text, const std::optional<sql::Syntax>& syntax, sql::Body form, const Names& names,
                  NameSet& columns) {
  if (!syntax) return false;
  const sql::Tokens tokens(text, *syntax);
  const std::optional<sql::Statement> body = sql::parse_body(tokens, form);
  if (!body || tokens.doubtful_gates() > 0) return false;
  if (tokens.mysql()) add_function_arguments(tokens, names, columns);
  return add_assigned(*body, columns) && std::ranges::all_of(columns, sql::is_ascii);
}

bool add_assigned(const catalog::Trigger& trigger, const Names& names, NameSet& columns) {
  if (!trigger.function)
    return add_assigned(trigger.body, syntax_under(trigger.sql_mode), sql::Body::stored_program, names, columns);
  const Routines routines = names.routines(*trigger.function);
  return !routines.empty() && std::ranges::all_of(routines, [&](const catalog::Routine* routine) {
    return routine->language == catalog::Language::plpgsql &&
           add_assigned(routine->body, sql::Syntax(), sql::Body::plpgsql, names, columns);
  });
}

}  // namespace

bool overlap(catalog::Events left, catalog::Events right) {
  return (left.insert && right.insert) || (left.update && right.update) || (left.remove && right.remove) ||
         (left.truncate && right.truncate);
}

Columns overridden_columns(const catalog::Relation& relation, catalog::Events events, const Names& names) {
  NameSet columns;
  if (!events.insert && !events.update) return columns;
  for (const catalog::Column& column : relation.columns) {
    if (column.generated) columns.insert(sql::folded(column.name));
  }
  // A partition has its parent's triggers too.
  for (const catalog::Relation* owner : names.family(relation, &catalog::Relation::parents)) {
    for (const catalog::Trigger& trigger : owner->triggers) {
      if (trigger.before && overlap(trigger.events, events) && !add_assigned(trigger, names, columns))
        return std::nullopt;
    }
  }
  // MySQL has other names for a column, such as `_rowid`.
  return columns.contains("_rowid") ? Columns() : columns;
}

}  // namespace cistern::analysis
