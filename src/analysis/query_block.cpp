#include "analysis/query_block.hpp"

#include <algorithm>

#include "analysis/key_values.hpp"

namespace cistern::analysis {

std::size_t QueryBlock::owner_of(const Field* field) const {
  const auto has_it = [&](const Fields& table) { return std::ranges::count(table.listed, field) > 0; };
  return std::ranges::find_if(tables_, has_it) - tables_.begin();
}

std::vector<const Fields*> QueryBlock::tables_of_star(const sql::Expression& star) const {
  const bool is_bare = star.name.qualifier.empty();
  if (!star.operands.empty() || (is_bare && (merges_any_ || !merged_.empty()))) return {};
  std::vector<const Fields*> tables;
  for (const Fields& table : tables_) {
    if (is_bare || (table.label == star.name.qualifier && star.name.outer_qualifier.empty())) tables.push_back(&table);
  }
  const bool is_known = (is_bare || tables.size() == 1) && std::ranges::all_of(tables, &Fields::is_complete);
  return is_known ? tables : std::vector<const Fields*>();
}

void QueryBlock::add(Fields table, const Occurrence* occurrence) {
  tables_.push_back(std::move(table));
  join_.items.push_back({occurrence});
}

void QueryBlock::add_join(const sql::Source& join, std::size_t first, std::size_t middle,
                          std::span<Field* const> used) {
  using enum sql::Source::Join;
  using Side = TopJoin::Item::Side;
  const TableRange left_side{first, middle};
  const TableRange right_side{middle, size()};
  TableRange dropped{first, size()};  // The sides whose unmatched rows the join drops.
  if (join.join != inner) dropped = join.join == left ? right_side : (join.join == right ? left_side : TableRange());
  const bool is_alone = join.join == left && join.sides.back().kind == sql::Source::Kind::table &&
                        join_.items[middle].occurrence != nullptr;
  for (std::size_t place = first; place < size() && join.join != inner; ++place) {
    Side& side = join_.items[place].side;
    if (side == Side::inner && (join.join == full || dropped.has(place)))
      side = is_alone ? Side::left_joined : Side::nullable;
  }
  for (Field* field : used) field->use(is_alone && owner_of(field) == middle ? Usage::joins : Usage::selects);
  if (join.merges_columns) {
    merge_columns(join, left_side, right_side, dropped);
  } else if (!join.expressions.empty()) {
    restrict_by(join.expressions.front(), scope(first), dropped);
  }
}

void QueryBlock::replace(std::size_t first, Fields alias) {
  for (const Fields& table : std::span(tables_).subspan(first)) table.whole->use(Usage::selects);
  tables_.resize(first);
  join_.items.resize(first);
  add(std::move(alias), nullptr);
}

Field* QueryBlock::key_field(const ColumnName& column, const FieldScope& visible) const {
  Field* const field = resolve_field(column.name, visible, engine_).only;
  if (field == nullptr || field->column == nullptr || field->column->kind == catalog::ValueKind::other) return nullptr;
  // From a subquery, MySQL may take a bare name for an alias of the outer query.
  const bool may_be_alias = engine_ == Engine::mysql && column.name.qualifier.empty() && owner_of(field) == size();
  return column.keeps(*field->column) && !may_be_alias ? field : nullptr;
}

void QueryBlock::restrict_by(const sql::Expression& condition, const FieldScope& visible, TableRange range) {
  for (Equality& equality : equalities_of(condition, text_)) {
    Field* const field = key_field(equality.column, visible);
    if (field == nullptr || !range.has(owner_of(field))) continue;
    const auto restriction = std::make_shared<Restriction>(Restriction{field->column, std::move(equality.values)});
    restrictions_.emplace_back(field, restriction);
    join_.links.push_back({.field = field, .constants = restriction});
  }
  for (const auto& [left, right] : equal_columns(condition))
    equate(key_field(left, visible), key_field(right, visible), range);
}

void QueryBlock::equate(Field* left, Field* right, TableRange range) {
  if (left == nullptr || right == nullptr || left->column == nullptr || right->column == nullptr ||
      !compare_alike(*left->column, *right->column))
    return;
  for (const auto& [field, other] : {std::pair(left, right), std::pair(right, left)}) {
    if (!range.has(owner_of(field))) continue;
    other->passes_to.push_back(field);
    join_.links.push_back({field, other});
  }
}

void QueryBlock::merge_columns(const sql::Source& join, TableRange left, TableRange right, TableRange dropped) {
  const auto find_in = [&](TableRange side, const sql::Name& name) {
    FieldScope visible = scope();
    visible.outer = nullptr;
    visible.tables = visible.tables.subspan(side.first, side.end - side.first);
    const Resolved found = resolve_field(name, visible, engine_);
    for (Field* field : found.fields) field->use(Usage::selects);
    return found.only;
  };
  for (const sql::Expression& column : join.expressions)
    equate(find_in(left, column.name), find_in(right, column.name), dropped);
  for (const sql::Expression& column : join.expressions) merged_.push_back(column.name.name);
  if (!join.expressions.empty()) return;
  merges_any_ = true;
  for (std::size_t place = left.first; place < right.end; ++place) tables_[place].whole->use(Usage::selects);
}

}  // namespace cistern::analysis
