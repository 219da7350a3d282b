#include "analysis/read_proofs.hpp"

#include <algorithm>

#include "analysis/key_values.hpp"
#include "analysis/questions.hpp"
#include "analysis/read_graph.hpp"
#include "analysis/table_keys.hpp"

namespace cistern::analysis {
namespace {

using catalog::Column;
using catalog::Relation;
using Item = TopJoin::Item;
using Found = std::vector<const Occurrence*>;

// With more, as with very many partitions, each table counts as a whole.
constexpr std::size_t most_table_reads = 128;

const Field* field_named(const Occurrence& occurrence, std::string_view column) {
  const std::vector<Field*>& fields = occurrence.fields.listed;
  const auto found = std::ranges::find_if(fields, [&](const Field* each) { return each->column->name == column; });
  return found == fields.end() ? nullptr : *found;
}

invalidation::ColumnIds columns_used(const Occurrence& occurrence, Usage least) {
  const Fields& fields = occurrence.fields;
  std::vector<invalidation::ColumnId> used;
  for (const Field* field : fields.listed) {
    if (field->usage >= least) used.push_back(invalidation::column_id(field->column->name));
  }
  if (fields.whole->usage >= least || used.size() == fields.listed.size()) return std::nullopt;
  return used;
}

class ReadProver {
 public:
  ReadProver(const Reach& reach, const ReadGraph& graph, RowKeys& keys)
      : reach_(reach), graph_(graph), keys_(keys), engine_(reach.context.syntax.engine) {}

  void run() {
    if (graph_.top) find_lookup(*graph_.top);
    if (graph_.top && looked_up_.empty()) find_count(*graph_.top);
    keys_.result_columns = graph_.result.listed.size();
    for (const Occurrence& occurrence : graph_.occurrences) {
      for (const Relation* table : occurrence.tables) {
        if (is_cacheable(*table)) keys_.reads.push_back(read_of(occurrence, *table));
      }
    }
  }

 private:
  [[nodiscard]] bool can_compare(const Column& column) const {
    return reach_.knows_strings(reach_.context.search_path) || !is_string(column.kind);
  }

  [[nodiscard]] ColumnValues values_of(const Column& column, const Restriction& restriction) const {
    return {column.name, value_form(*restriction.compared, engine_), restriction.values};
  }

  [[nodiscard]] std::vector<ColumnValues> pin_of(const Occurrence& occurrence, const Key& key) const {
    std::vector<ColumnValues> pin;
    for (const Column* column : key) {
      const Field* const field = field_named(occurrence, column->name);
      if (field == nullptr || field->restrictions.empty() || !can_compare(*column)) return {};
      const Restriction& best =
          **std::ranges::min_element(field->restrictions, {}, [](const auto& each) { return each->values.size(); });
      if (!compare_alike(*best.compared, *column)) return {};
      pin.push_back(values_of(*column, best));
    }
    return pin;
  }

  [[nodiscard]] TableRead read_of(const Occurrence& occurrence, const Relation& table) const {
    TableRead read{.table_name = table.name.schema + '.' + table.name.name,
                   .table = table.id,
                   .used = columns_used(occurrence, Usage::shown),
                   .selecting = columns_used(occurrence, Usage::joins)};
    const std::vector<Key> keys = keys_of(table);
    for (const Key& key : keys) {
      if (std::vector<ColumnValues> pin = pin_of(occurrence, key); !pin.empty()) read.pins.push_back(std::move(pin));
    }
    // A key need not be unique across the children of a table.
    if (!graph_.top || occurrence.tables.size() != 1 || keys.empty()) return read;
    read.held = shown_key(occurrence, *row_key_of(keys));
    const auto item = std::ranges::find(graph_.top->items, &occurrence, &Item::occurrence);
    if (item == graph_.top->items.end()) return read;
    if (std::ranges::count(looked_up_, &occurrence) > 0) read.role = TableRead::Role::looked_up;
    if (std::ranges::count(counted_, &occurrence) > 0) read.role = TableRead::Role::counted;
    if (is_only_looked_at(*item)) read.role = TableRead::Role::left_joined;
    if (read.role != TableRead::Role::other) find_joined_key(occurrence, read);
    return read;
  }

  [[nodiscard]] std::optional<std::size_t> position_of(const Field* field) const {
    const std::vector<Field*>& outputs = graph_.result.listed;
    const auto found = std::ranges::find(outputs, field->original, &Field::original);
    if (field->original == nullptr || found == outputs.end()) return std::nullopt;
    return found - outputs.begin();
  }

  [[nodiscard]] std::optional<ShownKey> shown_by_other(const Field& field) const {
    for (const TopJoin::Link& link : graph_.top->links) {
      if (link.field != &field || link.other == nullptr || !can_compare(*field.column)) continue;
      if (const std::optional<std::size_t> position = position_of(link.other))
        return ShownKey{field.column->name, value_form(*link.other->column, engine_), *position};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<ShownKey> shown_key(const Occurrence& occurrence, const Column& column) const {
    const Field* const field = field_named(occurrence, column.name);
    const std::optional<std::size_t> position = position_of(field);
    if (!position || !can_compare(column)) return shown_by_other(*field);
    const auto is_in_primary = [&](const catalog::UniqueKey& key) {
      return key.is_primary && std::ranges::count(key.columns, column.name) > 0;
    };
    return ShownKey{column.name, value_form(column, engine_), *position,
                    std::ranges::none_of(occurrence.tables.front()->unique_keys, is_in_primary)};
  }

  void find_joined_key(const Occurrence& occurrence, TableRead& read) const {
    for (const catalog::UniqueKey& key : occurrence.tables.front()->unique_keys) {
      const Field* const field = key.columns.size() == 1 ? field_named(occurrence, key.columns.front()) : nullptr;
      read.joined = field != nullptr ? shown_by_other(*field) : std::nullopt;
      if (!read.joined) continue;
      read.found_position = position_of(field);
      return;
    }
  }

  // A LEFT JOIN to a unique key gives one row for each on its left. If nothing else uses the table to select, its
  // part of each result row depends only on the value that the row was joined by.
  [[nodiscard]] bool is_only_looked_at(const Item& item) const {
    if (item.side != Item::Side::left_joined || item.occurrence == nullptr || item.occurrence->tables.size() != 1)
      return false;
    const Fields& fields = item.occurrence->fields;
    const auto is_joined = [&](const std::string& name) {
      return std::ranges::any_of(graph_.top->links, [&](const TopJoin::Link& link) {
        return link.field == field_named(*item.occurrence, name) && link.other != nullptr &&
               std::ranges::count(fields.listed, link.other) == 0;
      });
    };
    const auto is_key = [&](const catalog::UniqueKey& key) {
      return key.columns.size() == 1 && is_joined(key.columns[0]);
    };
    const auto is_own = [&](const TopJoin::Link& link) {
      return std::ranges::count(fields.listed, link.field) > 0 && std::ranges::count(fields.listed, link.other) > 0;
    };
    return fields.whole->usage < Usage::selects &&
           std::ranges::count(fields.listed, Usage::selects, &Field::usage) == 0 &&
           std::ranges::any_of(item.occurrence->tables.front()->unique_keys, is_key) &&
           std::ranges::none_of(graph_.top->links, is_own);
  }

  // A table is looked up if each column of a unique key equals a constant, or a column of a table that is looked up.
  // If the result shows that all those rows exist, no other row can join them until one of them changes.
  void find_lookup(const TopJoin& top) {
    add_found(top, looked_up_, &keys_.lookup.columns);
    keys_.lookup.joins_other_rows = !covers(top, looked_up_);
  }

  // The same holds for tables that are looked up from each row of one other table, if the result has all those rows.
  void find_count(const TopJoin& top) {
    for (const TopJoin::Link& link : top.links) {
      const auto has_field = [&](const Item& item) {
        return is_inner_table(item) && std::ranges::count(item.occurrence->fields.listed, link.field) > 0;
      };
      const auto first = std::ranges::find_if(top.items, has_field);
      if (first == top.items.end() || !link.constants || !link.field->column->indexed) continue;
      RowCountPlan plan{first->occurrence->tables.front()->name, values_of(*link.field->column, *link.constants)};
      Found found{first->occurrence};
      add_found(top, found, nullptr);
      if (found.size() == 1 || !covers(top, found) || !can_ask_by(plan.table, plan.key)) continue;
      counted_.assign(found.begin() + 1, found.end());
      for (const Occurrence* each : counted_)
        plan.spared.push_back(invalidation::any_insert_tag(each->tables.front()->id));
      keys_.count = std::move(plan);
      return;
    }
  }

  static bool is_inner_table(const Item& item) {
    return item.side == Item::Side::inner && item.occurrence != nullptr && item.occurrence->tables.size() == 1;
  }

  // Whether no other table can multiply their rows.
  [[nodiscard]] bool covers(const TopJoin& top, const Found& found) const {
    return std::ranges::all_of(top.items, [&](const Item& item) {
      return std::ranges::count(found, item.occurrence) > 0 || is_only_looked_at(item);
    });
  }

  // With null for `constants`, only the columns of tables that are found may give a key.
  void add_found(const TopJoin& top, Found& found, std::vector<ColumnValues>* constants) const {
    for (std::size_t before = SIZE_MAX; before != found.size();) {
      before = found.size();
      for (const Item& item : top.items) {
        if (!is_inner_table(item) || std::ranges::count(found, item.occurrence) > 0) continue;
        const auto is_given = [&](const catalog::UniqueKey& key) {
          return look_up_by(*item.occurrence, key, found, constants);
        };
        if (std::ranges::any_of(item.occurrence->tables.front()->unique_keys, is_given))
          found.push_back(item.occurrence);
      }
    }
  }

  bool look_up_by(const Occurrence& occurrence, const catalog::UniqueKey& key, const Found& found,
                  std::vector<ColumnValues>* constants) const {
    const std::vector<TopJoin::Link>& links = graph_.top->links;
    std::vector<ColumnValues> given;
    for (const std::string& name : key.columns) {
      const Field* const field = field_named(occurrence, name);
      const auto is_from_found = [&](const TopJoin::Link& link) {
        return link.field == field && std::ranges::any_of(found, [&](const Occurrence* each) {
                 return std::ranges::count(each->fields.listed, link.other) > 0;
               });
      };
      if (std::ranges::any_of(links, is_from_found)) continue;
      const auto link =
          std::ranges::find_if(links, [&](const auto& each) { return each.field == field && each.constants; });
      if (constants == nullptr || link == links.end() || !can_compare(*field->column)) return false;
      given.push_back(values_of(*field->column, *link->constants));
    }
    if (constants != nullptr) std::ranges::move(given, std::back_inserter(*constants));
    return true;
  }

  const Reach& reach_;
  const ReadGraph& graph_;
  RowKeys& keys_;
  Engine engine_;
  Found looked_up_;
  Found counted_;
};

}  // namespace

void prove_reads(const Reach& reach, const sql::Query& query, RowKeys& keys) {
  if (reach.context.schema == nullptr || reach.findings.spans_rows) return;
  const std::unique_ptr<ReadGraph> graph = graph_of(query, reach);
  if (!graph) return;
  std::size_t table_count = 0;
  for (const Occurrence& occurrence : graph->occurrences) table_count += occurrence.tables.size();
  if (table_count <= most_table_reads) ReadProver(reach, *graph, keys).run();
}

}  // namespace cistern::analysis
