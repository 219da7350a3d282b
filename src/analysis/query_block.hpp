// The tables of one SELECT, and what its conditions say of their rows.
//
// A restriction is sound if the result stays the same, whatever the tables hold, when the rows that it excludes are
// dropped. Each of these steps keeps that true, so any chain of them does:
// - `x = value` in WHERE restricts x, also on the nullable side of an outer join: a row that is dropped leaves at most
// a
//   row with NULL in its place, and the condition rejects both.
// - In ON it restricts the sides whose unmatched rows the join drops.
// - `x = y` restricts x like y, in the same places, if the two compare alike.
// - A restriction passes from a column to an output that copies it. It passes the other way if each output row comes
//   from one input row alone, so with no grouping, window or LIMIT.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "analysis/fields.hpp"

namespace cistern::analysis {

// One place in which tables are read. A view or a common table has its own for each time that it is named.
struct Occurrence {
  Relations tables;  // All that the name could mean, and their partitions.
  Fields fields;
};

// The FROM of the outermost SELECT.
struct TopJoin {
  struct Item {
    enum class Side : std::uint8_t { inner, left_joined, nullable };  // `left_joined`: alone, on the right.

    const Occurrence* occurrence = nullptr;  // Null for anything but a table.
    Side side = Side::inner;
  };
  // In each result row that has a row of `field`'s table, it equals the other field, or one of the constants.
  struct Link {
    const Field* field;
    const Field* other = nullptr;
    std::shared_ptr<const Restriction> constants;
  };

  std::vector<Item> items;
  std::vector<Link> links;
};

// They are applied once the whole read has been followed.
using PendingRestrictions = std::vector<std::pair<Field*, std::shared_ptr<const Restriction>>>;

// Some of a block's tables.
struct TableRange {
  std::size_t first = 0;
  std::size_t end = 0;

  [[nodiscard]] bool has(std::size_t place) const { return place >= first && place < end; }
};

class QueryBlock {
 public:
  QueryBlock(const FieldScope* outer, Text text, Engine engine, PendingRestrictions& restrictions)
      : outer_(outer), text_(text), engine_(engine), restrictions_(restrictions) {}

  [[nodiscard]] FieldScope scope(std::size_t first_certain = 0, const Fields* outputs = nullptr) const {
    return {outer_, tables_, first_certain, outputs, merged_, merges_any_};
  }
  [[nodiscard]] std::size_t size() const { return tables_.size(); }
  // Which of its tables has the field, or `size()`.
  [[nodiscard]] std::size_t owner_of(const Field* field) const;
  // Empty unless the columns that it stands for are known.
  [[nodiscard]] std::vector<const Fields*> tables_of_star(const sql::Expression& star) const;
  [[nodiscard]] const TopJoin& join() const { return join_; }

  void add(Fields table, const Occurrence* occurrence);
  // Joins the tables from `first` to those from `middle` on. `used` are the fields of its ON.
  void add_join(const sql::Source& join, std::size_t first, std::size_t middle, std::span<Field* const> used);
  // The tables from `first` on go by one alias.
  void replace(std::size_t first, Fields alias);
  void restrict_by(const sql::Expression& where) { restrict_by(where, scope(), {0, size()}); }

 private:
  [[nodiscard]] Field* key_field(const ColumnName& column, const FieldScope& visible) const;
  void restrict_by(const sql::Expression& condition, const FieldScope& visible, TableRange range);
  void equate(Field* left, Field* right, TableRange range);
  void merge_columns(const sql::Source& join, TableRange left, TableRange right, TableRange dropped);

  const FieldScope* outer_;
  Text text_;
  Engine engine_;
  PendingRestrictions& restrictions_;
  std::vector<Fields> tables_;
  std::vector<std::string> merged_;
  bool merges_any_ = false;
  TopJoin join_;  // Has an item for each of `tables_`.
};

}  // namespace cistern::analysis
