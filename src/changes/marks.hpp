// What one transaction in a change feed invalidates. Its tags are those that the same writes get through a session.
#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "analysis/plan.hpp"
#include "catalog/source.hpp"
#include "invalidation/row_change.hpp"
#include "policy/fleet.hpp"

namespace cistern::changes {

// A column of one image of a row.
struct Value {
  enum class Kind : std::uint8_t { unknown, null, known };

  Kind kind = Kind::unknown;
  std::string text;  // As the server prints it, in UTF-8.
};

struct RowChange {
  using Kind = invalidation::RowOperation;

  Kind kind = Kind::insert;
  std::function<Value(const catalog::Column&)> before;
  std::function<Value(const catalog::Column&)> after;
  // Whether the log shows that an update left the column as it was. When empty, it shows that of none.
  std::function<bool(const catalog::Column&)> keeps;
};

class Marks {
 public:
  // `schema` is null while there is none.
  explicit Marks(std::shared_ptr<const catalog::Schema> schema) : schema_(std::move(schema)) {}

  [[nodiscard]] const std::shared_ptr<const catalog::Schema>& schema() const { return schema_; }
  // Null if the catalog lacks it. All that rests on its name is then marked.
  const catalog::Relation* find(const catalog::Name& name);

  void row(const catalog::Relation& relation, const RowChange& change);
  // With its partitions.
  void table(const catalog::Relation& relation);
  // What foreign keys may do in turn, for a log that leaves that out.
  void cascade(const catalog::Cascade& key);
  // The same for the rows that it deletes with one row of `parent`, whose columns `deleted` gives.
  void cascade_delete(const catalog::Cascade& key, const catalog::Relation& parent,
                      const std::function<Value(const catalog::Column&)>& deleted);
  void statement(const analysis::Plan& plan);
  void materialised_views();
  void everything() { tables_.insert(invalidation::all_rows); }
  // The tables whose rows the log itself shows to have changed.
  [[nodiscard]] const std::set<const catalog::Relation*>& logged_tables() const { return logged_; }
  // Past this, rows are marked by their table, and need not be read.
  [[nodiscard]] bool is_coarse() const { return coarse_; }

  // `now` is the schema in force. If it is not the one that the rows were read by, their columns may be others.
  [[nodiscard]] policy::Notice finish(const std::shared_ptr<const catalog::Schema>& now) const;

 private:
  void row_with_ancestors(const catalog::Relation& relation, const RowChange& change);
  void whole(const catalog::Relation& relation);

  std::shared_ptr<const catalog::Schema> schema_;
  boost::unordered_flat_set<invalidation::Tag> rows_;
  boost::unordered_flat_set<invalidation::Tag> tables_;
  std::set<const catalog::Relation*> logged_;
  std::map<const catalog::Relation*, invalidation::TableKeys> by_row_;
  std::set<const catalog::Relation*> whole_;
  std::set<const catalog::Relation*> cascaded_;
  bool coarse_ = false;
  std::optional<invalidation::SchemaChange> change_;
  std::set<invalidation::Tag> redefines_;
};

}  // namespace cistern::changes
