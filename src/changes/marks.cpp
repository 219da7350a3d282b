#include "changes/marks.hpp"

#include "analysis/key_values.hpp"
#include "analysis/table_keys.hpp"
#include "catalog/names.hpp"

namespace cistern::changes {
namespace {

using catalog::Relation;
using catalog::ValueKind;

constexpr std::size_t max_row_tags = 8192;

std::optional<std::string> canonical(std::string text, ValueKind kind) {
  if (analysis::is_text(kind)) return analysis::canonical_text(kind, text);
  if (kind == ValueKind::uuid) std::erase(text, '-');
  return text;
}

// Absent if the log does not show one of them.
std::optional<invalidation::ListedColumn> list_column(const catalog::Column& column, const RowChange& change) {
  if (!column.indexed || column.kind == ValueKind::other) return std::nullopt;
  invalidation::ListedColumn listed{invalidation::column_id(column.name)};
  const auto add = [&](const Value& value) {
    const auto text = value.kind == Value::Kind::known ? canonical(value.text, column.kind) : std::nullopt;
    if (text) listed.values.push_back(invalidation::key_value(*text));
    return text || value.kind == Value::Kind::null;
  };
  if (change.kind != RowChange::Kind::insert && !add(change.before(column))) return std::nullopt;
  if (change.kind != RowChange::Kind::remove && !add(change.after(column))) return std::nullopt;
  listed.values.erase(std::unique(listed.values.begin(), listed.values.end()), listed.values.end());
  return listed;
}

}  // namespace

const Relation* Marks::find(const catalog::Name& name) {
  if (schema_) {
    const auto same = [&](const std::string& left, const std::string& right) {
      return schema_->names_ignore_case ? catalog::folded(left) == catalog::folded(right) : left == right;
    };
    const auto found = schema_->relations.find(catalog::folded(name.name));
    for (const auto& relation :
         found == schema_->relations.end() ? std::span<const std::shared_ptr<const Relation>>() : found->second) {
      if (same(relation->name.name, name.name) && same(relation->name.schema, name.schema)) return relation.get();
    }
  }
  for (const invalidation::Tag tag : invalidation::redefinition_tags(name.schema, name.name)) tables_.insert(tag);
  return nullptr;
}

void Marks::row(const Relation& relation, const RowChange& change) {
  logged_.insert(&relation);
  row_with_ancestors(relation, change);
}

void Marks::row_with_ancestors(const Relation& relation, const RowChange& change) {
  const auto [table, is_new] = by_row_.try_emplace(&relation);
  if (is_new) table->second = analysis::table_keys(relation);
  coarse_ = coarse_ || rows_.size() > max_row_tags;
  if (!coarse_) {
    std::vector<invalidation::ListedColumn> columns;
    invalidation::ColumnIds changed;
    if (change.kind == RowChange::Kind::update && change.keeps) changed.emplace();
    for (const catalog::Column& each : relation.columns) {
      if (auto listed = list_column(each, change)) columns.push_back(std::move(*listed));
      if (changed && (each.generated || !change.keeps(each))) changed->push_back(invalidation::column_id(each.name));
    }
    std::vector<invalidation::Tag> tags;
    invalidation::append_row_change_tags(table->second, change.kind, columns, changed, tags);
    rows_.insert(tags.begin(), tags.end());
  }
  for (const catalog::Name& name : relation.parents) {
    if (const Relation* const parent = find(name)) row_with_ancestors(*parent, change);
  }
}

void Marks::table(const Relation& relation) {
  if (relation.children.empty()) logged_.insert(&relation);
  whole(relation);
  for (const catalog::Name& name : relation.children) {
    if (const Relation* const child = find(name)) table(*child);
  }
}

void Marks::whole(const Relation& relation) {
  if (!whole_.insert(&relation).second) return;
  for (const catalog::Name& name : relation.parents) {
    if (const Relation* const parent = find(name)) whole(*parent);
  }
}

void Marks::cascade(const catalog::Cascade& key) {
  const Relation* const child = find(key.child);
  if (child == nullptr) return everything();
  if (!cascaded_.insert(child).second) return;
  whole(*child);
  for (const catalog::Cascade& next : child->cascades) cascade(next);
}

void Marks::cascade_delete(const catalog::Cascade& key, const Relation& parent,
                           const std::function<Value(const catalog::Column&)>& deleted) {
  const Relation* const child = find(key.child);
  if (child == nullptr) return everything();
  const auto value_of = [&](const catalog::Column& column) {
    const auto place = std::ranges::find(key.child_columns, column.name);
    if (place == key.child_columns.end()) return Value();
    const auto from = std::ranges::find(parent.columns, key.parent_columns[place - key.child_columns.begin()],
                                        &catalog::Column::name);
    return from != parent.columns.end() && analysis::compare_alike(*from, column) ? deleted(*from) : Value();
  };
  row_with_ancestors(*child, {RowChange::Kind::remove, value_of});
  for (const catalog::Cascade& next : child->cascades) cascade(next);
}

void Marks::statement(const analysis::Plan& plan) {
  tables_.insert(plan.table_writes.begin(), plan.table_writes.end());
  redefines_.insert(plan.redefines.begin(), plan.redefines.end());
  if (!plan.change) return;
  // A transaction seldom has two.
  change_ = change_ ? invalidation::SchemaChange{.privileges = true, .anything = true} : *plan.change;
}

void Marks::materialised_views() {
  if (!schema_) return;
  for (const auto& [name, namesakes] : schema_->relations) {
    for (const auto& relation : namesakes) {
      if (relation->kind == catalog::RelationKind::materialized_view) whole(*relation);
    }
  }
}

policy::Notice Marks::finish(const std::shared_ptr<const catalog::Schema>& now) const {
  policy::Notice notice{
      .tags = {tables_.begin(), tables_.end()}, .redefines = {redefines_.begin(), redefines_.end()}, .change = change_};
  if (!coarse_) notice.tags.insert(notice.tags.end(), rows_.begin(), rows_.end());
  const auto mark = [&](const Relation& relation, bool entire) {
    if (entire) analysis::append_table_tags(relation, notice.tags);
    if (now == schema_) return;
    const catalog::ByName<Relation>& relations = (now ? now : schema_)->relations;
    const auto found = relations.find(catalog::folded(relation.name.name));
    const auto is_same = [&](const auto& candidate) { return *candidate == relation; };
    if (!now || found == relations.end() || std::ranges::none_of(found->second, is_same))
      notice.tags.push_back(invalidation::definition_tag(relation.name.schema, relation.name.name));
  };
  for (const auto& [relation, keys] : by_row_) mark(*relation, coarse_);
  for (const Relation* relation : whole_) mark(*relation, true);
  return notice;
}

}  // namespace cistern::changes
