#include "analysis/evictions.hpp"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>

#include "analysis/key_values.hpp"
#include "analysis/table_keys.hpp"
#include "catalog/names.hpp"

namespace cistern::analysis {
namespace {

using invalidation::RowOperation;
using Phrases = std::vector<std::string>;

void add_once(Phrases& phrases, std::string phrase) {
  if (!phrase.empty() && std::ranges::count(phrases, phrase) == 0) phrases.push_back(std::move(phrase));
}

const catalog::Relation* written_relation(const TableWrite& write, const catalog::Schema& schema) {
  const auto namesakes = schema.relations.find(catalog::folded(write.name.name));
  if (namesakes == schema.relations.end()) return nullptr;
  const auto found = std::ranges::find(namesakes->second, write.table.table, &catalog::Relation::id);
  return found == namesakes->second.end() ? nullptr : found->get();
}

class WriteDescriber {
 public:
  WriteDescriber(const RowKeys& keys, const TableWrite& write, const catalog::Relation& relation, const Values* values)
      : keys_(keys), write_(write), relation_(relation), name_(relation.name.schema + '.' + relation.name.name) {
    for (const Key& key : keys_of(relation)) {
      for (const catalog::Column* column : key) add_once(lists(*column, values) ? listed_ : open_, column->name);
    }
  }

  [[nodiscard]] std::string what() const {
    const std::string rows = listed_.empty() ? "any rows" : "the rows with its " + boost::join(listed_, ", ");
    if (write_.operation == RowOperation::insert) return name_ + ": reads that could gain " + rows;
    if (write_.operation == RowOperation::remove || !write_.changed) return name_ + ": reads of " + rows;
    Phrases columns;
    for (const catalog::Column& column : relation_.columns) {
      if (std::ranges::count(*write_.changed, invalidation::column_id(column.name)) > 0) columns.push_back(column.name);
    }
    return name_ + ": reads that use " + boost::join(columns, ", ") + " in " + rows;
  }

  [[nodiscard]] std::string why_no_finer() const {
    if (listed_.empty()) return why_no_rows();
    if (open_.empty()) return {};
    const bool may_ask = keys_.old_values && &write_ == &keys_.writes[keys_.old_values->write];
    return "It gives no value for " + boost::join(open_, ", ") + " of " + name_ +
           ", so reads by those columns are evicted whatever their value" +
           (may_ask ? ", unless Cistern reads the row first." : ".");
  }

 private:
  [[nodiscard]] bool lists(const catalog::Column& column, const Values* values) const {
    const auto found = std::ranges::find(write_.listed, column.name, &ColumnValues::name);
    if (found == write_.listed.end()) return false;
    const auto has_parameter = [](const Operands& operands) {
      return std::ranges::count(operands, analysis::Operand::Form::parameter, &analysis::Operand::form) > 0;
    };
    return values == nullptr || has_parameter(found->matched) || has_parameter(found->stored) ||
           key_values(*found, keys_.syntax, *values).has_value();
  }

  [[nodiscard]] std::string why_no_rows() const {
    if (open_.empty()) return name_ + " has no index on a column by whose values rows can be told apart.";
    switch (write_.limit) {
      case TableWrite::Limit::truncate: return "It empties " + name_ + '.';
      case TableWrite::Limit::trigger: return "A trigger on " + name_ + " may change any column.";
      case TableWrite::Limit::spans_rows: return "Its effect on one row of " + name_ + " depends on other rows.";
      case TableWrite::Limit::indirect:
        return "It writes " + name_ + " through a trigger, a routine, a cascade, a view or a join, or in a form " +
               "that shows no rows.";
      case TableWrite::Limit::statement: break;
    }
    return "It gives no plain values, at most " + std::to_string(invalidation::most_key_values) +
           ", for an indexed column of " + name_ + " (" + boost::join(open_, ", ") + ").";
  }

  const RowKeys& keys_;
  const TableWrite& write_;
  const catalog::Relation& relation_;
  std::string name_;
  Phrases listed_;  // Key columns whose values it gives.
  Phrases open_;    // The others.
};

std::string why_everything(const Plan& plan, const catalog::Schema* schema) {
  if (schema == nullptr) return "The catalog has not been loaded.";
  if (plan.bypass == Reason::not_understood || plan.bypass == Reason::statement_too_large)
    return "It could not be parsed, so it may do anything.";
  if (plan.has_unresolved_name) return "It names something that is not in the catalog.";
  if (plan.table_writes.empty()) return "It changes privileges or definitions that any read may rest on.";
  return "It reaches a foreign table, or code that cannot be followed. The rules file can declare a routine's tables.";
}

}  // namespace

Evictions describe_evictions(const Plan& plan, const catalog::Schema* schema, const Values* values) {
  if (!writes_or_redefines(plan)) return {};
  if (!plan.row_keys || schema == nullptr || std::ranges::count(plan.redefines, invalidation::all_definitions) > 0)
    return {"everything", why_everything(plan, schema)};
  Phrases what;
  Phrases why;
  if (plan.change && !plan.change->names.empty()) {
    what.push_back("reads that rest on " + boost::join(plan.change->names, ", "));
    why.emplace_back("It changes a definition.");
  }
  for (const TableWrite& write : plan.row_keys->writes) {
    const catalog::Relation* const relation = written_relation(write, *schema);
    if (relation == nullptr) continue;
    const WriteDescriber describer(*plan.row_keys, write, *relation, values);
    add_once(what, describer.what());
    add_once(why, describer.why_no_finer());
  }
  return {boost::join(what, "; "), boost::join(why, " ")};
}

std::vector<invalidation::Tag> whole_table_tags(const Plan& plan, const catalog::Schema& schema) {
  if (!plan.row_keys) return {invalidation::all_rows};
  std::vector<invalidation::Tag> tags;
  for (const auto& [name, namesakes] : schema.relations) {
    for (const auto& relation : namesakes) {
      if (std::ranges::count(plan.row_keys->reads, relation->id, &TableRead::table) > 0)
        append_table_tags(*relation, tags);
    }
  }
  return tags;
}

}  // namespace cistern::analysis
