// What has been learned so far about one text. It only ever grows, and becomes a `Plan` at the end.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string_view>

#include "sql/plan.hpp"
#include "sql/usage.hpp"

namespace cistern::sql {

struct Written {
  std::size_t ways = 0;  // Row keys hold only if the statement's own target is the one way.
  bool only_inserts = true;
};

struct Findings {
  explicit Findings(Engine dialect) : engine(dialect) {}

  // Keeps the most telling reason.
  void bypass(Reason reason);
  void change_state(StateChange change);
  void pin_connection(PinReason kind);
  void rest_on(std::string_view name);
  void run_code_of(std::string_view name);
  void list_table(const catalog::Name& name);

  void write_something();
  void write_anywhere();
  // Unknown code: it may write, commit, run DDL and change the connection's state.
  void do_anything(Reason reason, StateChange change);

  void reload(std::string_view name);
  void redefine(std::string_view name);
  void redefine_everything();

  [[nodiscard]] bool writes() const { return writes_anywhere || !written.empty(); }
  Plan finish() &&;

  Engine engine;
  Plan plan;
  std::vector<std::string> rested_on;
  NameSet new_routines;                                  // That the text defines, in lower case.
  std::map<const catalog::Relation*, std::size_t> read;  // With the number of ways in which each is read.
  std::map<const catalog::Relation*, Written> written;
  bool writes_anywhere = false;
  bool modifies = false;       // Also if what it writes is never cached.
  bool runs_routines = false;  // Any that a user wrote.
  bool spans_rows = false;     // A row's result depends on other rows, as a full-text score does.
};

// The tags for a write to any rows of the relation.
void append_table_tags(const catalog::Relation& relation, bool only_inserts, std::vector<invalidation::Tag>& out);

bool is_cacheable(const catalog::Relation& relation);

template <typename Item>
void make_set(std::vector<Item>& items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

}  // namespace cistern::sql
