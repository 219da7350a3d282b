#include "analysis/scope.hpp"

#include <ranges>

#include "sql/lexer.hpp"

namespace cistern::analysis {

void Row::append(const Row& other) {
  constexpr std::size_t most_columns = 4096;
  if (is_complete && columns.size() + other.columns.size() <= most_columns) {
    columns.insert(columns.end(), other.columns.begin(), other.columns.end());
    is_complete = other.is_complete;
  } else {
    is_complete = false;
  }
}

void Row::rename(const std::vector<std::string>& aliases) {
  columns.resize(std::max(columns.size(), aliases.size()));
  for (std::size_t index = 0; index < aliases.size(); ++index) columns[index].name = aliases[index];
}

bool Scope::same(std::string_view left, std::string_view right) const {
  return mysql() ? std::ranges::equal(left, right, {}, sql::chars::lower, sql::chars::lower) : left == right;
}

template <typename Item>
const Item* Scope::find(std::vector<Item> Scope::* list, std::string Item::* key, std::string_view wanted) const {
  for (const Scope* scope = this; scope != nullptr && reach.spend((scope->*list).size()); scope = scope->outer_) {
    for (const Item& item : std::views::reverse(scope->*list)) {
      if (same(item.*key, wanted)) return &item;
    }
  }
  return nullptr;
}

const ScopeTable* Scope::find_common_table(const sql::Name& name) const {
  return name.qualifier.empty() ? find(&Scope::common_tables, &ScopeTable::label, name.name) : nullptr;
}

const ScopeTable* Scope::find_table(std::string_view label) const {
  return find(&Scope::tables, &ScopeTable::label, label);
}

const ScopeVariable* Scope::find_variable(std::string_view name) const {
  return find(&Scope::variables, &ScopeVariable::name, name);
}

std::optional<ValueClass> Scope::find_in(const Row& row, std::string_view column) const {
  if (!reach.spend(row.columns.size())) return std::nullopt;
  const auto found = std::ranges::find_if(row.columns, [&](const NamedValue& each) { return same(each.name, column); });
  return found == row.columns.end() ? std::nullopt : std::optional(found->value_class);
}

std::optional<ValueClass> Scope::find_column(const sql::Name& name) const {
  bool may_be_nearer = false;  // A nearer table with unknown columns would win.
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    std::optional<ValueClass> result;
    bool has_label = false;
    for (const ScopeTable& table : scope->tables) {
      if (!reach.spend(1) || (!name.qualifier.empty() && !same(table.label, name.qualifier))) continue;
      has_label = !name.qualifier.empty();
      if (const auto found = find_in(table.row, name.name)) result = std::max(result, found);
    }
    if (result) return may_be_nearer ? ValueClass::unknown : result;
    if (has_label) break;
    may_be_nearer |= name.qualifier.empty() &&
                     std::ranges::any_of(scope->tables, [](const ScopeTable& table) { return !table.row.is_complete; });
  }
  return std::nullopt;
}

Row row_of(Reach& reach, const Relations& relations) {
  Row row{.is_complete = !relations.empty() && !relations.front()->columns.empty()};
  if (relations.empty()) return row;
  for (const catalog::Column& column : relations.front()->columns) {
    const std::size_t position = row.columns.size();
    const auto has_it_too = [&](const catalog::Relation* other) {
      return position < other->columns.size() && other->columns[position].name == column.name &&
             other->columns[position].type_name == column.type_name;
    };
    if (!reach.spend(relations.size()) || !std::ranges::all_of(relations, has_it_too)) break;
    row.columns.push_back({column.name, class_of_type(reach, column.type_name)});
  }
  row.is_complete &=
      std::ranges::all_of(relations, [&](const auto* each) { return each->columns.size() == row.columns.size(); });
  return row;
}

}  // namespace cistern::analysis
