// What has been learned so far about one text. It only ever grows, and becomes a `Plan` at the end.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string_view>

#include "analysis/names.hpp"
#include "analysis/plan.hpp"
#include "analysis/written_rows.hpp"

namespace cistern::analysis {

using NameSet = std::set<std::string, std::less<>>;

// Lower-case column names. When absent, any column.
using Columns = std::optional<NameSet>;

// One way in which a table is written.
struct Written {
  catalog::Events events;
  Columns assigned;
  WrittenRowsPtr rows;
};

// How the client's text uses its literals and parameters. A *plain* use cannot take the value for today's date or time.
struct ConstantUses {
  struct Count {
    std::size_t all = 0;
    std::size_t plain = 0;
  };

  std::vector<std::uint32_t> plain_literals;
  std::map<std::uint32_t, Count> parameters;
};

struct Findings {
  explicit Findings(Engine dialect) : engine(dialect) {}

  // Keeps the most telling reason.
  void bypass(Reason reason);
  void change_state(StateChange change);
  void pin_connection(PinReason kind);
  void pin_connection(HeldObject object);
  // The plan holds while this name, looked up along `path`, means what it does.
  void rest_on(const sql::Name& name, const SearchPath& path);
  void rest_on(const catalog::Name& name) { rest_on({name.schema, name.name}, std::nullopt); }
  // A new definition of it could make the statement write.
  void run_code_of(const sql::Name& name, const SearchPath& path);
  void run_code_of(const catalog::Name& name) { run_code_of({name.schema, name.name}, std::nullopt); }
  void note_columns(const catalog::Relation& relation);
  void weaken(Atomicity atomicity) { plan.atomicity = std::max(plan.atomicity, atomicity); }
  void list_table(const catalog::Name& name);

  void write_something();
  void write_anywhere();
  // It may write, run DDL and change the connection's state.
  void run_unknown_code();
  // The same, but MySQL lets a function or a trigger run no DDL on real tables.
  void run_unknown_function();
  // It may have been any statements at all.
  void not_understood(std::string_view text);

  invalidation::SchemaChange& change() { return plan.change ? *plan.change : plan.change.emplace(); }
  void reload(std::string_view name) { change().names.emplace_back(name); }
  // An empty schema stands for any.
  void redefine(const catalog::Name& name);
  void redefine_everything();
  // What a login starts with, or what a search path comes to.
  void change_defaults();

  [[nodiscard]] bool writes() const { return writes_anywhere || !written.empty(); }
  Plan finish() &&;

  Engine engine;
  Plan plan;
  std::vector<std::string> rested_on;
  NameSet redefined;   // By the text so far, in lower case, so that the catalog is wrong about them.
  NameSet new_tables;  // Likewise, but known to run no code.
  std::set<const catalog::Relation*> read;
  std::set<const catalog::Relation*> read_by_code;  // Named by a routine, and not only by the text or a view.
  std::map<const catalog::Relation*, std::vector<Written>> written;
  std::size_t listed_writes = 0;
  bool lists_rows = false;    // The values of the statement being read can name the rows that it writes.
  bool is_one_query = false;  // The text is one read or write.
  bool has_subquery = false;
  bool code_writes = false;            // Something other than the client's text names a table to write.
  bool runs_operator_routine = false;  // Which may return a set.
  bool calls_by_column_name = false;   // As in `t.count`.
  bool writes_anywhere = false;
  bool modifies = false;             // Also if what it writes is never cached.
  std::size_t routines_entered = 0;  // That a user wrote.
  bool changes_meaning = false;      // It may change a setting by which literals are read.
  bool sets_inside_routine = false;  // One of them has a SET clause that changes what a literal means.
  bool spans_rows = false;           // A row's result depends on other rows, as a full-text score does.
  bool hides_literals = false;       // Its tokens are abridged, so one literal may stand for others.
  bool wrote_before = false;         // An earlier statement of the text or body being read was a write.
  bool only_plans = false;           // The statement being read is under EXPLAIN.
  bool defers_query = false;         // It opens a cursor.
  ConstantUses constants;
};

bool is_cacheable(const catalog::Relation& relation);

template <typename Item>
void make_set(std::vector<Item>& items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

}  // namespace cistern::analysis
