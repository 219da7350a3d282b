#include "changes/marks.hpp"

#include "catalog/names.hpp"
#include "invalidation/row_change.hpp"
#include "sql/findings.hpp"

namespace cistern::changes {
namespace {

using catalog::Relation;
using catalog::ValueKind;

constexpr std::size_t max_row_tags = 4096;

std::string canonical(std::string text, ValueKind kind) {
  if (kind == ValueKind::uuid) std::erase(text, '-');
  if (kind == ValueKind::padded_text) text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

// Absent if the log does not show one of them.
std::optional<std::vector<std::string>> values_of(const catalog::Column& column, const RowChange& change) {
  if (column.kind == ValueKind::other) return std::nullopt;
  std::vector<std::string> values;
  const auto add = [&](const Value& value) {
    if (value.kind == Value::Kind::known) values.push_back(canonical(value.text, column.kind));
    return value.kind != Value::Kind::unknown;
  };
  if (change.kind != RowChange::Kind::insert && !add(change.before(column))) return std::nullopt;
  if (change.kind != RowChange::Kind::remove && !add(change.after(column))) return std::nullopt;
  return values;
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
  tables_.insert(invalidation::definition_tag(name.name));
  return nullptr;
}

void Marks::row(const Relation& relation, const RowChange& change) {
  by_row_.insert(&relation);
  logged_.insert(&relation);
  coarse_ = coarse_ || rows_.size() > max_row_tags;
  if (!coarse_) {
    std::vector<invalidation::IndexedColumn> columns;
    for (const catalog::Column& each : relation.columns) {
      if (each.indexed) columns.push_back({each.name, values_of(each, change)});
    }
    using invalidation::RowOperation;
    const auto operation =
        change.kind == RowChange::Kind::insert ? RowOperation::insert : RowOperation::update_or_delete;
    std::vector<invalidation::Tag> tags;
    invalidation::append_row_change_tags(relation.id, operation, columns, tags);
    rows_.insert(tags.begin(), tags.end());
  }
  for (const catalog::Name& name : relation.parents) {
    if (const Relation* const parent = find(name)) row(*parent, change);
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

void Marks::statement(const sql::Plan& plan) {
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
    if (entire) sql::append_table_tags(relation, false, notice.tags);
    if (now == schema_) return;
    const catalog::ByName<Relation>& relations = (now ? now : schema_)->relations;
    const auto found = relations.find(catalog::folded(relation.name.name));
    const auto is_same = [&](const auto& candidate) { return *candidate == relation; };
    if (!now || found == relations.end() || std::ranges::none_of(found->second, is_same))
      notice.tags.push_back(invalidation::definition_tag(relation.name.name));
  };
  for (const Relation* relation : by_row_) mark(*relation, coarse_);
  for (const Relation* relation : whole_) mark(*relation, true);
  return notice;
}

}  // namespace cistern::changes
