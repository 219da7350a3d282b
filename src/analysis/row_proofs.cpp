#include "analysis/row_proofs.hpp"

#include <algorithm>

#include "analysis/old_values.hpp"
#include "analysis/table_keys.hpp"
#include "analysis/triggers.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

using invalidation::RowOperation;

bool contains(const Columns& columns, std::string_view name) {
  return !columns || columns->contains(sql::folded(name));
}

// An update changes no columns but those that it assigns, and those that the server computes or a trigger sets.
invalidation::ColumnIds changed_columns(const catalog::Relation& relation, const Columns& assigned,
                                        const Columns& overridden) {
  if (!assigned || !overridden) return std::nullopt;
  std::vector<invalidation::ColumnId> changed;
  for (const catalog::Column& column : relation.columns) {
    if (contains(assigned, column.name) || contains(overridden, column.name))
      changed.push_back(invalidation::column_id(column.name));
  }
  return changed;
}

// The query must not fail where the write would not, or leave a trace. The write needs SELECT on its key, which covers
// every column unless some have grants of their own. A setting can make a read of a table with history see its past,
// and a subquery sets MySQL's FOUND_ROWS().
bool may_read_first(const Reach& reach, const catalog::Relation& relation) {
  const Findings& findings = reach.findings;
  const sql::Name bare{.name = relation.name.name};
  const bool is_ambiguous =
      reach.names.relations(bare, reach.context.search_path).size() > 1 || !reach.temporaries.relations(bare).empty();
  return findings.is_one_query && !is_ambiguous && !relation.has_column_grants && !relation.keeps_history &&
         relation.parents.empty() && relation.children.empty() && !(reach.mysql() && findings.has_subquery) &&
         (relation.policies.empty() || !findings.code_writes);
}

TableWrite::Limit limit_of(const Findings& findings, const Written& written, const Columns& overridden) {
  using Limit = TableWrite::Limit;
  if (written.events.truncate) return Limit::truncate;
  if (findings.spans_rows) return Limit::spans_rows;
  if (!written.rows) return Limit::indirect;
  return overridden ? Limit::statement : Limit::trigger;
}

void add_writes(const Reach& reach, const catalog::Relation& relation, const Written& written, RowKeys& keys) {
  const catalog::Events events = written.events;
  const Columns overridden = overridden_columns(relation, events, reach.names);
  const auto add = [&](RowOperation operation, std::vector<ColumnValues> WrittenRows::* side) -> TableWrite& {
    TableWrite& write = keys.writes.emplace_back(TableWrite{table_keys(relation), operation});
    write.name = relation.name;
    write.limit = limit_of(reach.findings, written, overridden);
    if (written.rows && !reach.findings.spans_rows) {
      std::ranges::copy_if((*written.rows).*side, std::back_inserter(write.listed),
                           [&](const ColumnValues& each) { return !contains(overridden, each.name); });
    }
    return write;
  };
  if (events.insert) add(RowOperation::insert, &WrittenRows::inserted);
  if (events.remove || events.truncate) {
    add(RowOperation::remove, &WrittenRows::changed);
  } else if (events.update) {
    add(RowOperation::update, &WrittenRows::changed).changed = changed_columns(relation, written.assigned, overridden);
  }
  if (events.insert || keys.old_values || !written.rows || written.rows->cascades > 0 ||
      !may_read_first(reach, relation))
    return;
  keys.old_values = plan_old_values(relation, keys, [&](const catalog::Column& column) {
    return !events.update || (!contains(written.assigned, column.name) && !contains(overridden, column.name));
  });
}

void note_shared_parameters(const ConstantUses& uses, RowKeys& keys) {
  const auto note_column = [&](ColumnValues& column) {
    for (Operands* operands : {&column.matched, &column.stored}) {
      for (Operand& operand : *operands) {
        const auto found = uses.parameters.find(operand.ordinal);
        operand.shared =
            operand.form == Operand::Form::parameter && (found == uses.parameters.end() || found->second.all > 1);
      }
    }
  };
  const auto note = [&](std::vector<ColumnValues>& columns) { std::ranges::for_each(columns, note_column); };
  for (TableRead& read : keys.reads) std::ranges::for_each(read.pins, note);
  for (TableWrite& write : keys.writes) note(write.listed);
  note(keys.lookup.columns);
  if (keys.count) note_column(keys.count->key);
  if (keys.old_values) note_column(keys.old_values->key);
}

}  // namespace

void list_plain_constants(const ConstantUses& uses, RowKeys& keys) {
  keys.plain_literals = uses.plain_literals;
  make_set(keys.plain_literals);
  for (const auto& [ordinal, count] : uses.parameters) {
    if (count.plain == count.all) keys.plain_parameters.push_back(ordinal);
  }
}

std::shared_ptr<const RowKeys> finish_row_keys(const Reach& reach, RowKeys keys) {
  const Findings& findings = reach.findings;
  if (findings.writes_anywhere) return nullptr;
  keys.syntax = reach.context.syntax;
  std::vector<invalidation::TableId> proved;
  std::ranges::transform(keys.reads, std::back_inserter(proved), &TableRead::table);
  for (const catalog::Relation* relation : findings.read) {
    if (is_cacheable(*relation) && !findings.modifies && std::ranges::count(proved, relation->id) == 0)
      keys.reads.push_back({.table = relation->id});
  }
  for (const auto& [relation, ways] : findings.written) {
    for (const Written& written : ways) add_writes(reach, *relation, written, keys);
  }
  note_shared_parameters(findings.constants, keys);
  return std::make_shared<const RowKeys>(std::move(keys));
}

}  // namespace cistern::analysis
