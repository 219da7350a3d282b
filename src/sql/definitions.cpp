// DDL. A read rests on the definition tag of every relation and routine that it reaches, so naming the object that
// changes is enough for all that is built on it.
#include "sql/statements.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

// Finding an index's table takes a pass over the catalog.
constexpr std::size_t most_index_lookups = 64;

class Definition {
 public:
  Definition(const Statement& statement, Reach& reach)
      : tokens_(statement.tokens),
        range_(statement.range),
        scope_(statement.scope),
        reach_(reach),
        findings_(reach.findings()) {}

  void run() {
    const std::string_view verb = tokens_.word(range_.begin);
    const std::size_t object = find_object();
    const Range modifiers{range_.begin, object};
    temporary_ = tokens_.has(modifiers, {"temp", "temporary"});
    replaces_ = tokens_.has(modifiers, {"replace"});
    const std::string_view kind = tokens_.word(object);
    const std::size_t first = tokens_.skip(object + 1, {"concurrently", "if", "not", "exists"});
    const Range rest = range_.from(tokens_.mysql() ? first : tokens_.skip(first, {"only"}));
    start(temporary_ && verb != "alter");
    if (verb == "grant" || verb == "revoke") {
      grant();
    } else if (verb == "create") {
      create(kind, rest);
    } else if (verb == "alter") {
      alter(kind, rest);
    } else if (verb == "drop") {
      drop(kind, rest);
    } else if (verb == "rename" && one_of(kind, {"table", "tables"})) {
      rename_tables(rest);
    } else {
      other(kind);
    }
  }

  void select_into(std::size_t into) {
    const std::size_t name = tokens_.skip(into + 1, {"local", "global", "temp", "temporary", "unlogged", "table"});
    temporary_ = tokens_.has({into, name}, {"temp", "temporary"});
    start(temporary_);
    add_table(tokens_.qualified_name(name));
  }

 private:
  void start(bool keeps_transaction) {
    findings_.write_something();
    findings_.plan.effects.may_commit |= tokens_.mysql() && !keeps_transaction;
    const catalog::Schema* schema = reach_.context().schema;
    if (schema != nullptr && schema->has_event_triggers) reach_.run_unknown_code();
  }

  [[nodiscard]] std::size_t find_object() const {
    std::size_t at = range_.begin + 1;
    for (;;) {
      at = tokens_.skip(at, {"or", "replace", "global", "local", "temp", "temporary", "unlogged", "unique", "fulltext",
                             "spatial", "online", "ignore", "materialized", "recursive", "constraint", "foreign"});
      if (tokens_.is_any(at, {"algorithm", "sql"})) {
        at += 3;
      } else if (tokens_.is(at, "definer")) {
        return tokens_.find(range_.from(at + 3), {"view", "trigger", "function", "procedure", "event", "package"});
      } else {
        return at;
      }
    }
  }

  [[nodiscard]] QualifiedName name_after(Range range, std::string_view word) const {
    const std::size_t at = tokens_.find(range, {word}) + 1;
    return tokens_.qualified_name(tokens_.mysql() ? at : tokens_.skip(at, {"only"}));
  }

  // CASCADE, other than a foreign key's action.
  [[nodiscard]] bool cascades() const {
    for (std::size_t at = range_.begin; at < range_.end && !tokens_.mysql(); at = tokens_.after(at)) {
      if (tokens_.is(at, "cascade") && !tokens_.is_any(at - 1, {"delete", "update"})) return true;
    }
    return false;
  }

  [[nodiscard]] bool only_temporary(const QualifiedName& name) const {
    return reach_.may_be_temporary(name) && reach_.context().schema != nullptr &&
           reach_.names().relations(name, scope_.path).empty();
  }

  [[nodiscard]] bool creates_temporary(const QualifiedName& name) const {
    if (temporary_ || tokens_.mysql()) return temporary_;
    const bool by_path = name.schema.empty() && scope_.path && !scope_.path->empty();
    return (by_path ? scope_.path->front() : name.schema).starts_with("pg_temp");
  }

  void hide_state() { findings_.change_state(StateChange::unknowable); }

  void change_relation(const QualifiedName& name) {
    findings_.rest_on(name.name);
    if (only_temporary(name)) return;
    if (name.name.empty() || !is_ascii(name.name) || reach_.context().schema == nullptr) {
      return findings_.redefine_everything();
    }
    findings_.redefine(name.name);
    for (const catalog::Relation* relation : reach_.names().relations(name, scope_.path)) change_family(*relation);
  }

  void change_family(const catalog::Relation& relation) {
    findings_.list_table(relation.name);
    for (const catalog::Relation* member : reach_.names().family(relation, &catalog::Relation::children)) {
      findings_.redefine(member->name.name);
    }
  }

  void change_routine(const QualifiedName& name) {
    if (creates_temporary(name)) hide_state();
    findings_.new_routines.insert(folded(name.name));
    if (name.name.empty() || !is_ascii(name.name)) return findings_.redefine_everything();
    findings_.redefine(name.name);
  }

  void change_privileges() {
    if (!findings_.plan.change) findings_.plan.change.emplace();
    findings_.plan.change->privileges = true;
  }

  // A foreign key that cascades changes how far a write to its parent reaches.
  void reload_referenced(Range range) {
    QualifiedName parent;
    for (std::size_t at = range.begin; at < range.end; ++at) {
      if (tokens_.is(at, "references")) {
        parent = tokens_.qualified_name(at + 1);
        findings_.reload(parent.name);
      } else if (tokens_.is_any(at, {"cascade", "set"}) && tokens_.is_any(at - 1, {"delete", "update"})) {
        change_relation(parent);
      }
    }
  }

  bool add_table(const QualifiedName& name) {
    if (creates_temporary(name)) {
      reach_.add_temporary_table(name.name);
      const std::size_t commit = tokens_.find(range_, {"commit"});
      if (!tokens_.is(commit - 1, "on") || !tokens_.is(commit + 1, "drop"))
        findings_.pin_connection(PinReason::temporary_object);
      return true;
    }
    if (name.name.empty() || !is_ascii(name.name)) findings_.redefine_everything();
    findings_.redefine(name.name);
    return false;
  }

  void create(std::string_view kind, Range rest) {
    const QualifiedName name = tokens_.qualified_name(rest.begin);
    const bool materialized = tokens_.has({range_.begin, rest.begin}, {"materialized"});
    if (kind != "table" && creates_temporary(name)) findings_.pin_connection(PinReason::temporary_object);
    if (kind == "table" || (kind == "view" && materialized)) {
      create_table(name, rest.from(name.range.end));
    } else if (kind == "view") {
      create_view(name, rest.from(name.range.end));
    } else if (kind == "sequence") {
      add_table(name);
    } else if (kind == "index") {
      create_index(rest);
    } else if (one_of(kind, {"trigger", "policy", "rule"})) {
      // On MySQL the new trigger may replace one of another table.
      if (replaces_ && tokens_.mysql()) findings_.redefine_everything();
      attach_code(name_after(rest, kind == "rule" ? "to" : "on"));
    } else if (one_of(kind, {"function", "procedure"})) {
      change_routine(name);
    } else if (kind != "statistics") {
      other(kind);
    }
  }

  void create_table(const QualifiedName& name, Range rest) {
    const bool temporary = add_table(name);
    std::size_t source = tokens_.find(rest, {"as", "select", "with", "values"});
    if (!tokens_.mysql()) source = tokens_.find(rest, {"as"});
    const Range layout{rest.begin, source};
    if (source < rest.end) fill(rest.from(tokens_.skip(source, {"as"})));
    for (std::size_t at = layout.begin; at < layout.end; at = tokens_.after(at)) {
      if (tokens_.is(at, "(") && tokens_.is_any(tokens_.skip(at, {"("}), {"select", "with"})) fill(tokens_.inside(at));
    }
    std::vector<QualifiedName> parents;
    if (tokens_.is(rest.begin, "partition") && tokens_.is(rest.begin + 1, "of")) {
      parents.push_back(tokens_.qualified_name(rest.begin + 2));
    }
    if (const std::size_t inherits = tokens_.find(layout, {"inherits"}); inherits < layout.end) {
      for (const Range item : tokens_.split(tokens_.inside(inherits + 1), ",")) {
        parents.push_back(tokens_.qualified_name(item.begin));
      }
    }
    for (const QualifiedName& parent : parents) {
      if (temporary && !only_temporary(parent)) hide_state();
      if (!temporary) findings_.redefine(parent.name);
    }
    if (!temporary) return reload_referenced(layout);
    // Its defaults and checks would run unseen on every later write.
    if (reach_.user_calls(tokens_, layout, scope_) || copies_code(layout)) hide_state();
  }

  [[nodiscard]] bool copies_code(Range layout) const {
    for (std::size_t at = layout.begin; at < layout.end; ++at) {
      if (!tokens_.is(at, "like")) continue;
      const QualifiedName model = tokens_.qualified_name(at + 1);
      for (const catalog::Relation* relation : reach_.names().relations(model, scope_.path)) {
        if (!relation->write_expressions.empty() && tokens_.is(model.range.end, "including")) return true;
      }
    }
    return false;
  }

  void fill(Range query) {
    if (tokens_.is(query.begin, "execute")) return reach_.run_unknown_code();
    reach_.query(tokens_, query, scope_);
  }

  void create_view(const QualifiedName& name, Range rest) {
    // On PostgreSQL a view of a temporary table is itself temporary.
    const Usage usage = find_usage(tokens_, rest.from(tokens_.find(rest, {"as"}) + 1));
    const bool on_temporary = !tokens_.mysql() && std::ranges::any_of(usage.sources, [this](const Source& source) {
      return reach_.may_be_temporary(source.name);
    });
    if (on_temporary) reach_.add_temporary_table(name.name);
    if (add_table(name) || on_temporary) hide_state();
  }

  void create_index(Range rest) {
    const QualifiedName table = name_after(rest, "on");
    reach_.user_calls(tokens_, rest.from(table.range.end), scope_);
    // On MySQL any unique key decides which row an upsert updates.
    if (replaces_ || (tokens_.mysql() && tokens_.has({range_.begin, rest.begin}, {"unique"}))) {
      change_relation(table);
    } else if (!only_temporary(table)) {
      findings_.reload(table.name);
    }
  }

  void attach_code(const QualifiedName& table) {
    if (reach_.may_be_temporary(table) && !tokens_.mysql()) hide_state();
    change_relation(table);
  }

  void alter(std::string_view kind, Range rest) {
    const bool renames = tokens_.has(rest, {"rename"});
    if (one_of(kind, {"table", "view", "sequence"}) && !tokens_.is(rest.begin, "all") && !cascades()) {
      alter_relation(rest);
    } else if (kind == "index" && !tokens_.is(rest.begin, "all")) {
      change_index(tokens_.qualified_name(rest.begin));
    } else if (one_of(kind, {"trigger", "policy", "rule"})) {
      change_relation(name_after(rest, "on"));
    } else if (one_of(kind, {"function", "procedure", "routine"}) && !renames) {
      change_routine(tokens_.qualified_name(rest.begin));
    } else {
      other(kind);
      if (renames && reach_.may_be_temporary(tokens_.qualified_name(rest.begin))) hide_state();
    }
  }

  void alter_relation(Range rest) {
    const QualifiedName name = tokens_.qualified_name(rest.begin);
    const Range actions = rest.from(name.range.end);
    const bool temporary = reach_.may_be_temporary(name);
    change_relation(name);
    if (reach_.user_calls(tokens_, actions, scope_) && temporary) hide_state();
    if (!only_temporary(name)) reload_referenced(actions);
    for (std::size_t at = actions.begin; at < actions.end; at = tokens_.after(at)) {
      if (tokens_.is(at, "owner")) change_privileges();
      const bool renames = tokens_.is(at, "rename") && (tokens_.mysql() || tokens_.is(at + 1, "to")) &&
                           !tokens_.is_any(at + 1, {"column", "index", "key"});
      if (renames) {
        rename(name, tokens_.qualified_name(tokens_.skip(at + 1, {"to", "as", "="})));
      } else if (tokens_.is_any(at, {"inherit", "table"}) ||
                 (tokens_.is(at, "partition") && tokens_.is_any(at - 1, {"attach", "detach"}))) {
        const QualifiedName relative = tokens_.qualified_name(at + 1);
        if (at + 1 < actions.end && !relative.name.empty()) change_relation(relative);
        if (temporary && !only_temporary(relative)) hide_state();
      } else if (tokens_.is(at, "partitions") || (tokens_.is(at, "split") && tokens_.is(at + 1, "partition"))) {
        if (!tokens_.mysql()) findings_.redefine_everything();
      }
    }
  }

  void rename(const QualifiedName& from, const QualifiedName& to) {
    if (reach_.may_be_temporary(from)) reach_.add_temporary_table(to.name);
    if (only_temporary(from)) return;
    if (to.name.empty() || !is_ascii(to.name)) findings_.redefine_everything();
    findings_.redefine(to.name);
  }

  void rename_tables(Range rest) {
    for (const Range item : tokens_.split(rest, ",")) {
      const QualifiedName from = tokens_.qualified_name(item.begin);
      change_relation(from);
      rename(from, name_after(item, "to"));
    }
  }

  void change_index(const QualifiedName& index) {
    const bool affordable = findings_.plan.redefines.size() < most_index_lookups;
    const Relations owners = affordable ? reach_.names().owners_of_index(index.name) : Relations();
    if (owners.empty()) findings_.redefine_everything();
    for (const catalog::Relation* owner : owners) change_family(*owner);
  }

  void drop(std::string_view kind, Range rest) {
    if (temporary_) return;
    if (kind == "database" && !tokens_.mysql())
      findings_.plan.effects.drops_database = tokens_.qualified_name(rest.begin).name;
    const std::vector<Range> items = tokens_.split(rest, ",");
    const bool on_table = one_of(kind, {"trigger", "policy", "rule", "index"}) && tokens_.has(rest, {"on"});
    if (cascades()) return other(kind);
    if (on_table) return change_relation(name_after(rest, "on"));
    for (const Range item : items) {
      const QualifiedName name = tokens_.qualified_name(item.begin);
      if (one_of(kind, {"table", "tables", "view", "sequence"})) {
        change_relation(name);
      } else if (kind == "index") {
        change_index(name);
      } else if (one_of(kind, {"function", "procedure", "routine"})) {
        change_routine(name);
      } else if (kind != "statistics") {
        other(kind);
      }
    }
  }

  void grant() {
    change_privileges();
    const std::size_t on = tokens_.find(range_, {"on"});
    const Range objects{tokens_.skip(on + 1, {"table"}), tokens_.find(range_.from(on), {"to", "from"})};
    if (objects.empty()) return other("user");
    for (const Range item : tokens_.split(objects, ",")) {
      const QualifiedName name = tokens_.qualified_name(item.begin);
      if (name.range.end != item.end) return other("user");
      change_relation(name);
    }
  }

  void other(std::string_view kind) {
    findings_.redefine_everything();
    if (one_of(kind, {"user", "role", "group", "default", "owned"})) change_privileges();
    // These may change which schemas the search path finds, or take away the current database.
    if (one_of(kind, {"schema", "database", "owned", "user", "role"})) findings_.change_state(StateChange::settings);
    if (one_of(kind, {"extension", "package"})) findings_.do_anything(Reason::not_a_read, StateChange::settings);
  }

  const Tokens& tokens_;
  Range range_;
  const Scope& scope_;
  Reach& reach_;
  Findings& findings_;
  bool temporary_ = false;
  bool replaces_ = false;
};

}  // namespace

bool analyse_definition(const Statement& statement, Reach& reach) {
  const bool defines = one_of(
      statement.word(0), {"create", "alter", "drop", "rename", "grant", "revoke", "reassign", "import", "security"});
  if (!defines || (statement.word(0) == "drop" && statement.word(1) == "prepare")) return false;
  Definition(statement, reach).run();
  return true;
}

void create_table_into(const Statement& statement, std::size_t into, Reach& reach) {
  Definition(statement, reach).select_into(into);
}

}  // namespace cistern::sql
