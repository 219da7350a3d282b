#include "analysis/given_values.hpp"

#include <algorithm>

#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

// The part of a FROM list that an expression can see.
struct VisibleSources {
  std::span<const sql::Source> sources;
  const VisibleSources* outer = nullptr;
};

const sql::Select* plain_select(const sql::Source& source) {
  const auto* const select = source.query ? std::get_if<sql::Select>(&source.query->body) : nullptr;
  return select != nullptr && source.query->with.empty() && source.column_aliases.empty() ? select : nullptr;
}

std::optional<std::size_t> position_in(const sql::Source& source, std::string_view name) {
  std::vector<std::string_view> names(source.column_aliases.begin(), source.column_aliases.end());
  if (const sql::Select* const select = plain_select(source)) {
    for (const auto& [value, alias, is_alias_string] : select->outputs)
      names.emplace_back(alias.empty() && value.kind == sql::Expression::Kind::column ? value.name.name : alias);
  }
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
}

std::optional<Operand> trace(const sql::Expression& value, const VisibleSources& visible, const Names& names);

std::optional<Operand> trace_member(const sql::Source& source, std::size_t position, const VisibleSources& visible,
                                    const Names& names) {
  if (source.kind != sql::Source::Kind::function || source.expressions.size() != 1 ||
      source.column_types.size() != source.column_aliases.size())
    return std::nullopt;
  const sql::Expression& call = source.expressions.front();
  const auto is_built_in = [](const catalog::Routine* routine) { return routine->name.schema == "pg_catalog"; };
  if (call.kind != sql::Expression::Kind::call || call.operands.size() != 1 ||
      !sql::one_of(call.name.name, {"json_to_record", "json_to_recordset", "jsonb_to_record", "jsonb_to_recordset"}) ||
      !std::ranges::all_of(names.routines(call.name, std::nullopt), is_built_in))
    return std::nullopt;
  const sql::Expression& argument = call.operands.front();
  const bool is_cast =
      argument.is(sql::Expression::Kind::cast, "json") || argument.is(sql::Expression::Kind::cast, "jsonb");
  std::optional<Operand> document =
      trace(is_cast && argument.name.qualifier.empty() ? argument.operands.front() : argument, visible, names);
  const sql::Type& type = source.column_types[position];
  const std::optional<catalog::ValueKind> kind = kind_of_type(type);
  if (!document || document->shape != Operand::Shape::single || document->cast || !kind) return std::nullopt;
  document->shape = Operand::Shape::json_member;
  document->member = source.column_aliases[position];
  document->cast = kind;
  return document;
}

// A name that two of the sources have is an error, so the first that has it is the one.
std::optional<Operand> trace(const sql::Expression& value, const VisibleSources& visible, const Names& names) {
  if (value.kind != sql::Expression::Kind::column) return operand_of(value, Text::client);
  const sql::Name& name = value.name;
  for (std::size_t place = 0; place < visible.sources.size(); ++place) {
    const sql::Source& source = visible.sources[place];
    if (source.kind == sql::Source::Kind::join || !name.outer_qualifier.empty()) return std::nullopt;
    if (!name.qualifier.empty() && source.label() != name.qualifier) continue;
    const std::optional<std::size_t> position = position_in(source, name.name);
    if (!position && name.qualifier.empty()) continue;
    if (!position) return std::nullopt;
    const VisibleSources earlier{visible.sources.first(place), visible.outer};
    const sql::Select* const select = plain_select(source);
    if (select == nullptr) return trace_member(source, *position, earlier, names);
    return trace(select->outputs[*position].value, {select->from, &earlier}, names);
  }
  // With two lists around it, the server may skip the nearer one, which only LATERAL makes visible.
  const bool has_one_outer = visible.outer != nullptr && visible.outer->outer == nullptr;
  return has_one_outer && !name.qualifier.empty() ? trace(value, *visible.outer, names) : std::nullopt;
}

}  // namespace

std::optional<Operand> given_value(const sql::Expression& output, const sql::Select& select, const Names& names) {
  return trace(output, {select.from}, names);
}

}  // namespace cistern::analysis
