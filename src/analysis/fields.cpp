#include "analysis/fields.hpp"

#include <algorithm>
#include <utility>

#include "sql/lexer.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

// MySQL ignores the case of a label under one setting, and also folds letters beyond ASCII.
bool may_be_label(std::string_view label, std::string_view wanted) {
  return same_column_name(label, wanted, Engine::mysql) || !sql::is_ascii(label) || !sql::is_ascii(wanted);
}

class Resolver {
 public:
  Resolver(const sql::Name& name, Engine engine)
      : name_(name),
        engine_(engine),
        is_unusual_(
            engine == Engine::mysql &&
            (!sql::is_ascii(name.name) || sql::one_of(sql::folded(name.name), {"_rowid", "row_start", "row_end"}))) {}

  // The search goes outwards until a table is sure to have the name.
  Resolved run(const FieldScope& innermost) && {
    for (const FieldScope* scope = &innermost; scope != nullptr && !is_found_; scope = scope->outer) search(*scope);
    if (!is_found_ && name_.qualifier.empty()) use_whole_rows(innermost);
    if (result_.fields.empty()) use_everything(innermost);
    if (is_exact_ && result_.fields.size() == 1) result_.only = result_.fields.front();
    return std::move(result_);
  }

 private:
  bool add_namesakes(const Fields& table) {
    const std::size_t before = result_.fields.size();
    std::ranges::copy_if(table.listed, std::back_inserter(result_.fields),
                         [&](const Field* field) { return same_column_name(field->name, name_.name, engine_); });
    return result_.fields.size() > before;
  }

  void add_whole(const Fields& table) {
    result_.fields.push_back(table.whole);
    is_exact_ = false;
  }

  void search(const FieldScope& scope) {
    const bool is_bare = name_.qualifier.empty();
    if (is_bare && scope.outputs != nullptr && add_namesakes(*scope.outputs)) is_exact_ = false;
    std::vector<const Fields*> lacking;
    for (std::size_t place = 0; place < scope.tables.size(); ++place) {
      const Fields& table = scope.tables[place];
      if (!is_bare && !may_be_label(table.label, name_.qualifier)) continue;
      if (is_unusual_ || !add_namesakes(table)) {
        lacking.push_back(&table);
      } else if (place >= scope.first_certain && (is_bare || is_named(table))) {
        is_found_ = true;
      }
    }
    const auto is_name = [&](const std::string& merged) { return same_column_name(merged, name_.name, engine_); };
    const bool may_be_merged = is_bare && (scope.merges_any || std::ranges::any_of(scope.merged, is_name));
    is_exact_ &= !may_be_merged;
    // Two columns of that name would be an error.
    if (is_found_ && !may_be_merged) return;
    // After a label, PostgreSQL takes an unknown name for a function of the row.
    for (const Fields* table : lacking) {
      if (!is_bare || is_unusual_ || has_unknown_names(*table)) add_whole(*table);
    }
  }

  [[nodiscard]] bool is_named(const Fields& table) const {
    return table.label == name_.qualifier && (name_.outer_qualifier.empty() || table.schema == name_.outer_qualifier);
  }

  static bool has_unknown_names(const Fields& table) {
    return !table.is_complete ||
           std::ranges::any_of(table.listed, [](const Field* each) { return each->name.empty(); });
  }

  // PostgreSQL takes a name that is no column for a table's row.
  void use_whole_rows(const FieldScope& innermost) {
    for (const FieldScope* scope = &innermost; scope != nullptr; scope = scope->outer) {
      for (const Fields& table : scope->tables) {
        if (table.label == name_.name) add_whole(table);
      }
    }
  }

  void use_everything(const FieldScope& innermost) {
    for (const FieldScope* scope = &innermost; scope != nullptr; scope = scope->outer) {
      for (const Fields& table : scope->tables) add_whole(table);
    }
  }

  const sql::Name& name_;
  Engine engine_;
  bool is_unusual_;
  bool is_found_ = false;
  bool is_exact_ = true;
  Resolved result_;
};

}  // namespace

void Field::use(Usage how) {
  if (usage >= how) return;
  usage = how;
  for (Field* input : inputs) input->use(how);
}

void Field::restrict(const std::shared_ptr<const Restriction>& restriction) {
  constexpr std::size_t most_restrictions = 4;
  for (std::vector<Field*> pending{this}; !pending.empty();) {
    Field& field = *pending.back();
    pending.pop_back();
    if (field.restrictions.size() >= most_restrictions || std::ranges::count(field.restrictions, restriction) > 0)
      continue;
    field.restrictions.push_back(restriction);
    pending.insert(pending.end(), field.passes_to.begin(), field.passes_to.end());
  }
}

bool same_column_name(std::string_view left, std::string_view right, Engine engine) {
  return engine == Engine::mysql ? std::ranges::equal(left, right, {}, sql::chars::lower, sql::chars::lower)
                                 : left == right;
}

Resolved resolve_field(const sql::Name& name, const FieldScope& scope, Engine engine) {
  return Resolver(name, engine).run(scope);
}

std::vector<const Fields*> resolve_star(const sql::Name& name, const FieldScope& scope) {
  std::vector<const Fields*> labelled;
  std::vector<const Fields*> all;
  for (const FieldScope* each = &scope; each != nullptr; each = name.qualifier.empty() ? nullptr : each->outer) {
    for (const Fields& table : each->tables) {
      all.push_back(&table);
      if (!name.qualifier.empty() && may_be_label(table.label, name.qualifier)) labelled.push_back(&table);
    }
  }
  return labelled.empty() ? all : labelled;
}

}  // namespace cistern::analysis
