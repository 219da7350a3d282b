#include "analysis/read_graph.hpp"

#include <algorithm>
#include <ranges>

#include "analysis/key_values.hpp"
#include "analysis/row_by_row.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

struct NotFollowed {};

// Where a query stands.
struct Place {
  struct CommonTables {
    const sql::Query& query;
    std::size_t visible;  // How many of its WITH list.
    const Place& place;   // Of that query.
  };

  Text text = Text::client;
  SearchPath path;
  const FieldScope* scope = nullptr;
  const CommonTables* common_tables = nullptr;
  unsigned depth = 0;
};

class GraphBuilder {
 public:
  GraphBuilder(const Reach& reach, ReadGraph& graph)
      : reach_(reach), graph_(graph), engine_(reach.context.syntax.engine) {}

  void run(const sql::Query& query) {
    const Place place{.path = reach_.context.search_path};
    top_ = &query;
    graph_.result = follow(query, place);
    for (Field* field : graph_.result.listed) field->use(Usage::shown);
    if (!graph_.result.is_complete) {
      graph_.result.whole->use(Usage::shown);
      graph_.top.reset();
    }
    for (const catalog::Relation* relation : reach_.findings.read_by_code)
      relations({relation}, place).whole->use(Usage::selects);
    for (const auto& [field, restriction] : restrictions_) field->restrict(restriction);
  }

 private:
  void spend(std::size_t steps) {
    constexpr std::size_t most_steps = 2'000'000;
    steps_ += steps;
    if (steps_ > most_steps) throw NotFollowed();
  }

  Field* add_field(Field field = {}) {
    constexpr std::size_t most_fields = 20'000;
    if (graph_.fields.size() >= most_fields) throw NotFollowed();
    return &graph_.fields.emplace_back(std::move(field));
  }

  Fields unknown_fields() { return {.whole = add_field(), .is_complete = false}; }

  static void list(Fields& fields, Field* field) {
    fields.listed.push_back(field);
    fields.whole->inputs.push_back(field);
  }

  Resolved resolve(const sql::Name& name, const FieldScope& scope) {
    spend(graph_.fields.size());
    return resolve_field(name, scope, engine_);
  }

  void collect(const sql::Expression& value, const FieldScope& scope, Place place, std::vector<Field*>& out) {
    spend(1);
    if (value.kind == sql::Expression::Kind::column)
      std::ranges::copy(resolve(value.name, scope).fields, std::back_inserter(out));
    if (value.kind == sql::Expression::Kind::all_columns && value.operands.empty()) {
      for (const Fields* table : resolve_star(value.name, scope)) out.push_back(table->whole);
    }
    place.scope = &scope;
    if (value.is(sql::Expression::Kind::operation, "exists")) return void(follow(*value.operands.front().query, place));
    if (value.query) use_all(follow(*value.query, place));
    if (counts_rows(value)) return;
    for (const sql::Expression& operand : value.operands) collect(operand, scope, place, out);
  }

  static bool counts_rows(const sql::Expression& value) {
    return value.kind == sql::Expression::Kind::call && sql::folded(value.name.name) == "count" &&
           value.operands.size() == 1 && value.operands[0].kind == sql::Expression::Kind::all_columns &&
           value.operands[0].name.qualifier.empty() && value.operands[0].operands.empty();
  }

  // Returns whether it names a column.
  bool select_by(const sql::Expression& value, const FieldScope& scope, const Place& place) {
    std::vector<Field*> fields;
    collect(value, scope, place, fields);
    for (Field* field : fields) field->use(Usage::selects);
    return !fields.empty();
  }

  static void use_all(const Fields& fields) { fields.whole->use(Usage::selects); }

  Fields follow(const sql::Query& query, const Place& outer) {
    constexpr unsigned deepest = 24;
    if (outer.depth > deepest) throw NotFollowed();
    const Place::CommonTables common_tables{query, query.with.size(), outer};
    Place place = outer;
    ++place.depth;
    if (!query.with.empty()) place.common_tables = &common_tables;
    for (const sql::CommonTable& table : query.with) {
      if (engine_ == Engine::mysql) check_common_name(table.name, outer);
      if (query.is_recursive) use_all(follow(*table.query, place));
    }
    const FieldScope no_tables{.outer = place.scope};
    for (const sql::Expression& limit : query.limits) select_by(limit, no_tables, place);
    if (query.offset) select_by(*query.offset, no_tables, place);
    if (const auto* select = std::get_if<sql::Select>(&query.body)) return follow_select(*select, query, place);
    Fields result = unknown_fields();
    if (const auto* operation = std::get_if<sql::SetOperation>(&query.body)) {
      result = follow_set_operation(*operation, query, place);
    } else if (const auto* values = std::get_if<sql::ValueRows>(&query.body)) {
      for (const sql::Expression& cell : values->rows | std::views::join) select_by(cell, no_tables, place);
    } else {
      throw NotFollowed();
    }
    // Behind brackets, ORDER BY may name the tables of the query inside.
    for (const sql::Expression& item : query.order) {
      if (item.kind != sql::Expression::Kind::number && !names_output(item, result)) throw NotFollowed();
    }
    return result;
  }

  [[nodiscard]] bool names_output(const sql::Expression& item, const Fields& outputs) const {
    return item.kind == sql::Expression::Kind::column && item.name.qualifier.empty() &&
           std::ranges::any_of(outputs.listed, [&](const Field* field) {
             return same_column_name(field->name, item.name.name, engine_);
           });
  }

  // MySQL and MariaDB differ on where a common table is seen, which matters only if its name has another meaning.
  void check_common_name(const std::string& name, const Place& place) const {
    if (!sql::is_ascii(name) || find_common_table(name, place).first != nullptr ||
        reach_.context.schema->relations.contains(sql::folded(name)))
      throw NotFollowed();
  }

  [[nodiscard]] std::pair<const Place::CommonTables*, std::size_t> find_common_table(std::string_view name,
                                                                                     const Place& place) const {
    for (const auto* each = place.common_tables; each != nullptr; each = each->place.common_tables) {
      for (std::size_t index = 0; index < each->visible; ++index) {
        if (same_column_name(each->query.with[index].name, name, engine_)) return {each, index};
      }
    }
    return {};
  }

  // Filtering the result of UNION, INTERSECT or EXCEPT is the same as filtering each operand.
  Fields follow_set_operation(const sql::SetOperation& operation, const sql::Query& query, const Place& place) {
    std::vector<Fields> operands;
    operands.reserve(operation.operands.size());
    for (const sql::Query& operand : operation.operands) use_all(operands.emplace_back(follow(operand, place)));
    const Fields& first = operands.front();
    Fields result{.whole = add_field(), .is_complete = first.is_complete};
    for (std::size_t position = 0; position < first.listed.size(); ++position) {
      const Field& model = *first.listed[position];
      Field* const field = add_field({.name = model.name});
      list(result, field);
      const auto is_alike = [&](const Fields& each) {
        return each.is_complete && position < each.listed.size() && each.listed[position]->column != nullptr &&
               compare_alike(*each.listed[position]->column, *model.column);
      };
      if (model.column == nullptr || !std::ranges::all_of(operands, is_alike)) continue;
      field->column = model.column;
      if (has_limit(query)) continue;
      for (const Fields& each : operands) field->passes_to.push_back(each.listed[position]);
    }
    return result;
  }

  static bool has_limit(const sql::Query& query) { return !query.limits.empty() || query.offset; }

  Fields follow_select(const sql::Select& select, const sql::Query& query, const Place& place) {
    QueryBlock block(place.scope, place.text, engine_, restrictions_);
    for (const sql::Source& source : select.from) add_source(source, block, place);
    if (select.where) {
      select_by(*select.where, block.scope(), place);
      block.restrict_by(*select.where);
    }
    const bool is_row_by_row = works_row_by_row(select, query, reach_, place.path);
    const bool passes_restrictions = is_row_by_row && !has_limit(query);
    Fields outputs{.whole = add_field()};
    for (const sql::Output& output : select.outputs) add_output(output, block, place, passes_restrictions, outputs);
    if (!is_row_by_row || select.merges_rows) use_all(outputs);
    const FieldScope late_scope = block.scope(0, &outputs);
    for (const sql::Expression& item : select.grouping) select_by(item, late_scope, place);
    for (const sql::Expression& item : query.order) {
      // A constant may be a position, and the server gives an expression a name of its own choosing.
      if (!select_by(item, late_scope, place)) use_all(outputs);
      for (Field* field : outputs.listed) {
        if (field->name.empty()) field->use(Usage::selects);
      }
    }
    if (&query == top_ && is_row_by_row && !select.merges_rows) graph_.top = block.join();
    return outputs;
  }

  void add_output(const sql::Output& output, const QueryBlock& block, const Place& place, bool passes_restrictions,
                  Fields& outputs) {
    const FieldScope scope = block.scope();
    const sql::Expression& value = output.value;
    const auto add_copy = [&](Field* source, const std::string& name) {
      Field* const copy = add_field({.name = name, .column = source->column, .original = source->original});
      copy->inputs.push_back(source);
      source->passes_to.push_back(copy);
      if (passes_restrictions) copy->passes_to.push_back(source);
      list(outputs, copy);
    };
    if (value.kind == sql::Expression::Kind::all_columns) {
      const std::vector<const Fields*> tables = block.tables_of_star(value);
      if (tables.empty()) {
        collect(value, scope, place, outputs.whole->inputs);
        outputs.is_complete = false;
      }
      for (const Fields* table : tables) {
        for (Field* field : table->listed) {
          if (!field->is_hidden) add_copy(field, field->name);
        }
      }
      return;
    }
    const bool is_column = value.kind == sql::Expression::Kind::column;
    std::string name = output.alias.empty() && is_column ? value.name.name : output.alias;
    if (output.is_alias_string) name.clear();
    Field* const source = is_column ? resolve(value.name, scope).only : nullptr;
    if (source != nullptr && block.owner_of(source) < block.size()) return add_copy(source, name);
    Field* const field = add_field({.name = name});
    collect(value, scope, place, field->inputs);
    list(outputs, field);
  }

  void add_source(const sql::Source& source, QueryBlock& block, const Place& place) {
    if (source.kind == sql::Source::Kind::join) return add_join(source, block, place);
    const FieldScope earlier = block.scope(block.size());
    Place lateral = place;
    lateral.scope = &earlier;
    for (const sql::Expression& argument : source.expressions) select_by(argument, earlier, place);
    const std::size_t next_occurrence = graph_.occurrences.size();
    Fields fields;
    if (source.kind == sql::Source::Kind::function) {
      fields = unknown_fields();
    } else {
      fields = source.query ? follow(*source.query, lateral) : named_source(source, place);
    }
    rename(fields, source.column_aliases);
    fields.label = source.label();
    if (!source.alias.empty()) fields.schema.clear();
    const bool is_table = source.kind == sql::Source::Kind::table && next_occurrence < graph_.occurrences.size() &&
                          graph_.occurrences[next_occurrence].fields.whole == fields.whole;
    block.add(std::move(fields), is_table ? &graph_.occurrences[next_occurrence] : nullptr);
  }

  static void rename(Fields& fields, const std::vector<std::string>& names) {
    if (names.empty()) return;
    if (!fields.is_complete) fields.listed.clear();
    for (std::size_t place = 0; place < std::min(names.size(), fields.listed.size()); ++place)
      fields.listed[place]->name = names[place];
  }

  Fields named_source(const sql::Source& source, const Place& place) {
    const auto [list, index] = find_common_table(source.name.name, place);
    if (list == nullptr || !source.name.qualifier.empty())
      return relations(reach_.names.relations(source.name, place.path), place);
    if (list->query.is_recursive) return unknown_fields();
    const Place::CommonTables earlier{list->query, index, list->place};
    Place inside = list->place;
    inside.common_tables = &earlier;
    inside.depth = place.depth;
    const sql::CommonTable& table = list->query.with[index];
    Fields fields = follow(*table.query, inside);
    rename(fields, table.column_aliases);
    return fields;
  }

  // `found` are all that one name could mean.
  Fields relations(const Relations& found, const Place& place) {
    if (found.empty()) throw NotFollowed();
    const catalog::Relation& first = *found.front();
    const auto is_alike = [&](const catalog::Relation* other) {
      return other->kind != catalog::RelationKind::view && other->columns == first.columns;
    };
    if (found.size() > 1 && !std::ranges::all_of(found, is_alike)) {
      for (const catalog::Relation* each : found) use_all(relations({each}, place));
      return unknown_fields();
    }
    if (first.kind == catalog::RelationKind::view) return follow_view(first, place);
    Occurrence& occurrence = graph_.occurrences.emplace_back();
    Fields& fields = occurrence.fields;
    fields = {.schema = found.size() == 1 ? first.name.schema : std::string(), .whole = add_field()};
    for (const catalog::Column& column : first.columns) {
      Field* const field = add_field({.name = column.name, .column = &column, .is_hidden = column.hidden});
      field->original = field;
      list(fields, field);
    }
    for (const catalog::Relation* each : found)
      std::ranges::copy(reach_.names.family(*each, &catalog::Relation::children),
                        std::back_inserter(occurrence.tables));
    spend(occurrence.tables.size() * 1000);
    // MariaDB's are its virtual columns, which every update marks.
    if (engine_ == Engine::postgres) {
      for (const catalog::Relation* table : occurrence.tables) follow_policies(*table, fields, place);
    }
    return fields;
  }

  // `place` is that of the query that names the owner.
  Fields follow_text(std::string_view text, sql::Body form, const catalog::Relation& owner, const FieldScope* scope,
                     const Place& place) {
    spend(text.size());
    const Code code = reach_.code_of(owner);
    const sql::Tokens tokens(text, code.syntax);
    const std::optional<sql::Statement> body = sql::parse_body(tokens, form);
    const sql::Query* const query = body && !tokens.abridged() ? only_query(*body) : nullptr;
    if (query == nullptr) throw NotFollowed();
    return follow(*query, {.text = Text::catalog, .path = code.path, .scope = scope, .depth = place.depth});
  }

  Fields follow_view(const catalog::Relation& view, const Place& place) {
    Fields fields = follow_text(view.view_body, sql::Body::sql, view, nullptr, place);
    std::vector<std::string> names;
    std::ranges::transform(view.columns, std::back_inserter(names), &catalog::Column::name);
    if (!names.empty() && names.size() != fields.listed.size()) fields.is_complete = false;
    rename(fields, names);
    fields.schema = view.name.schema;
    return fields;
  }

  // A role may be exempt from a policy, so it restricts nothing.
  void follow_policies(const catalog::Relation& table, Fields fields, const Place& place) {
    fields.label = table.name.name;
    const FieldScope scope{.tables = {&fields, 1}};
    for (const std::string& policy : table.policies)
      use_all(follow_text(policy, sql::Body::expressions, table, &scope, place));
  }

  void add_join(const sql::Source& join, QueryBlock& block, const Place& place) {
    const std::size_t first = block.size();
    std::size_t middle = first;
    for (const sql::Source& side : join.sides) {
      middle = block.size();
      add_source(side, block, place);
    }
    std::vector<Field*> used;
    spend(join.expressions.size() * graph_.fields.size());
    if (!join.merges_columns && !join.expressions.empty())
      collect(join.expressions.front(), block.scope(first), place, used);
    block.add_join(join, first, middle, used);
    if (!join.alias.empty()) block.replace(first, {.label = join.alias, .whole = add_field(), .is_complete = false});
  }

  const Reach& reach_;
  ReadGraph& graph_;
  Engine engine_;
  const sql::Query* top_ = nullptr;
  PendingRestrictions restrictions_;
  std::size_t steps_ = 0;
};

}  // namespace

std::unique_ptr<ReadGraph> graph_of(const sql::Query& query, const Reach& reach) {
  auto graph = std::make_unique<ReadGraph>();
  try {
    GraphBuilder(reach, *graph).run(query);
  } catch (const NotFollowed&) {
    return nullptr;
  }
  return graph;
}

}  // namespace cistern::analysis
