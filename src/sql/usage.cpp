#include "sql/usage.hpp"

#include <utility>

#include "sql/words.hpp"

namespace cistern::sql {
namespace {

constexpr catalog::Events any_row_event{.insert = true, .update = true, .remove = true};
// A longer list of joined targets gets no list of columns, so that the cost stays linear.
constexpr std::size_t most_targets_with_columns = 8;

bool is_comparison_from(const Tokens& tokens, std::size_t from) {
  return tokens.is(from - 1, "distinct") && tokens.is_any(from - 2, {"is", "not"});
}

Columns assigned_columns(const Tokens& tokens, Range list) {
  NameSet names;
  for (const Range item : tokens.split(list, ",")) {
    const std::size_t equals = tokens.find(item, {"=", ":="});
    for (std::size_t at = item.begin; at < equals; ++at) {
      if (tokens.is(at, "[") || !is_ascii(tokens.text(at)) || at - item.begin > 256) return std::nullopt;
      if (tokens.is_name(at)) names.insert(tokens.folded_name(at));
    }
  }
  return names;
}

class Walker {
 public:
  Walker(const Tokens& tokens, Range range) : tokens_(tokens), range_(range), frames_(1) {}

  Usage run() && {
    for (std::size_t at = range_.begin; at < range_.end;) at = step(at);
    return std::move(usage_);
  }

 private:
  enum class Verb : std::uint8_t { other, update, remove, merge, fetch };

  // What is known at one depth of brackets.
  struct Frame {
    Verb verb = Verb::other;
    bool in_from = false;
    bool expects_table = false;
    bool joined = false;
    bool in_with = false;
    bool takes_from = false;  // As in EXTRACT(x FROM y).
    std::optional<catalog::Events> writing;
    std::size_t first_target = 0;
    std::size_t first_source = 0;
  };

  Frame& frame() { return frames_.back(); }

  // Each of these handles the token at `at` and returns the next position to look at.
  std::size_t step(std::size_t at) {
    if (tokens_.kind(at) == TokenKind::symbol) return symbol(at);
    if (frame().expects_table) return table(at);
    if (!tokens_.is_name(at)) return at + 1;
    const bool label = at > range_.begin && tokens_.is(at - 1, "as");
    if (!label && tokens_.kind(at) == TokenKind::word) {
      if (const std::size_t next = write_verb(at); next != at) return next;
      if (starts_clause(at) || ends_from(at) || modifier(at)) return at + 1;
    }
    return name(at);
  }

  std::size_t symbol(std::size_t at) {
    if (tokens_.after(at) != at + 1) {
      Frame inner;
      if (std::exchange(frame().expects_table, false)) {
        usage_.confused |= !tokens_.is(at, "(");
        inner = {.in_from = true, .expects_table = true, .writing = frame().writing};
      }
      inner.takes_from = tokens_.is_any(at - 1, {"extract", "substring", "substr", "trim", "overlay", "mid"});
      frames_.push_back(inner);
    } else if (tokens_.is_any(at, {")", "]", "}"})) {
      if (frames_.size() > 1) frames_.pop_back();
    } else if (tokens_.is(at, ";")) {
      frame() = {};
    } else if (tokens_.is(at, ",")) {
      frame().expects_table = frame().in_from;
    } else if (frame().expects_table && !tokens_.is(at, ".")) {
      usage_.confused = true;
    }
    return at + 1;
  }

  std::size_t table(std::size_t at) {
    if (tokens_.is(at, "lateral") || (tokens_.is(at, "only") && !tokens_.mysql())) return at + 1;
    frame().expects_table = false;
    if (tokens_.is(at, "rows") && tokens_.is(at + 1, "from")) return at + 2;
    if (tokens_.is(at, "dual") && tokens_.mysql()) return at + 1;
    const bool values = tokens_.is(at, "values") && tokens_.is_any(at + 1, {"(", "row"});
    if (values || tokens_.is_any(at, {"select", "with", "table"})) {
      frame() = {};
      return at;
    }
    QualifiedName found = tokens_.qualified_name(at);
    const std::size_t end = found.range.end;
    if (found.name.empty()) {
      usage_.confused = true;
      return at + 1;
    }
    if (tokens_.is(end, "(")) {
      usage_.calls.push_back({std::move(found), true});
      return end;
    }
    if (frame().writing) add_target(found, *frame().writing);
    if (!tokens_.mysql()) frame().writing.reset();
    add_source(std::move(found));
    return end;
  }

  void add_source(QualifiedName found) {
    const std::size_t alias = tokens_.skip(found.range.end, {"*", "as"});
    const bool follows =
        tokens_.is_any(alias, {"where", "join", "inner", "left", "right", "cross", "natural", "on", "using", "order",
                               "group", "having", "limit", "set", "for", "use", "force", "straight_join"}) &&
        !tokens_.is(alias - 1, "as");
    // A word that may or may not be an alias counts as one, since then the table's own name proves nothing.
    const bool has_alias = tokens_.is_name(alias) && !follows;
    const bool renamed = has_alias && tokens_.is(alias + 1, "(");
    usage_.sources.push_back({std::move(found), has_alias ? tokens_.name(alias) : "", frames_.size() == 1 && !renamed});
  }

  void add_target(const QualifiedName& found, catalog::Events events) {
    const bool joined_query =
        tokens_.mysql() && found.schema.empty() && usage_.common_tables.contains(folded(found.name));
    if (!joined_query) usage_.targets.push_back({found, events, std::nullopt});
  }

  void begin_write(Verb verb, catalog::Events events, bool table_follows) {
    frame() = {.verb = verb,
               .in_from = table_follows,
               .expects_table = table_follows,
               .writing = events,
               .first_target = usage_.targets.size(),
               .first_source = usage_.sources.size()};
  }

  // Returns `at` if no write starts here. Most of these words can also name a column or a function.
  std::size_t write_verb(std::size_t at) {
    const std::string_view word = tokens_.word(at);
    if (!one_of(word, {"insert", "replace", "update", "delete", "merge"})) return at;
    const bool mysql = tokens_.mysql();
    const std::size_t next =
        mysql ? tokens_.skip(at + 1, {"low_priority", "high_priority", "delayed", "ignore", "quick"}) : at + 1;
    if (word == "update") return update_verb(at, next);
    if (word == "delete" && (mysql || tokens_.is(next, "from"))) {
      begin_write(Verb::remove, {.remove = true}, false);
      return next;
    }
    if (word == "merge" && tokens_.is(next, "into")) {
      begin_write(Verb::merge, any_row_event, true);
      return next + 1;
    }
    if (word == "delete" || word == "merge") return at;
    if (!tokens_.is(next, "into") && !(mysql && (tokens_.is_name(next) || tokens_.is(next, ".")))) return at;
    const QualifiedName target = tokens_.qualified_name(tokens_.skip(next, {"into", "."}));
    frame() = {.first_target = usage_.targets.size()};
    usage_.targets.push_back({target, {.insert = true, .remove = word == "replace"}, std::nullopt});
    return target.range.end;
  }

  std::size_t update_verb(std::size_t at, std::size_t next) {
    const bool upsert =
        tokens_.mysql() ? tokens_.is(at - 1, "key") : tokens_.is(at - 1, "do") && tokens_.is(next, "set");
    if (upsert) {
      if (frame().first_target < usage_.targets.size()) usage_.targets[frame().first_target].events.update = true;
      note_assignments(tokens_.mysql() ? at : next);
      frame().in_from = false;
      return next;
    }
    const bool has_table = tokens_.is_name(next) || (tokens_.mysql() && tokens_.is_any(next, {"(", ".", "{"}));
    if (!has_table || tokens_.is_any(at - 1, {"key", "on"}) || tokens_.is_any(next, {"set", "from"})) return at;
    // After FOR it is a locking clause, unless PL/pgSQL opens a cursor on an UPDATE.
    const std::size_t name_end = tokens_.qualified_name(tokens_.skip(next, {"only"})).range.end;
    const Range ahead{name_end, tokens_.find({name_end, name_end + 4}, {";", "loop"})};
    if (tokens_.is(at - 1, "for") && !tokens_.has(ahead, {"set"})) return at;
    begin_write(Verb::update, {.update = true}, true);
    return next;
  }

  bool starts_clause(std::size_t at) {
    const std::string_view word = tokens_.word(at);
    Frame& now = frame();
    if (word == "from") {
      if (now.takes_from || now.verb == Verb::fetch || is_comparison_from(tokens_, at)) return true;
      if (tokens_.mysql() && tokens_.is(at - 1, ")") && tokens_.is(at + 1, "first") && tokens_.is(at + 2, "over"))
        return true;
      now.in_from = now.expects_table = true;
    } else if (word == "join" || word == "straight_join") {
      now.expects_table = now.in_from && !tokens_.is(at - 1, "for");
      now.joined = true;
    } else if (word == "table") {
      now.expects_table = true;
    } else if (word == "using" && (now.verb == Verb::remove || now.verb == Verb::merge)) {
      start_using();
    } else if (word == "with") {
      now.in_with |= defines_common_table(tokens_.skip(at + 1, {"recursive"}));
    } else if (word == "select" || word == "perform") {
      if (word == "perform" && now.in_from) return false;
      now = {.first_target = now.first_target};
    } else {
      return false;
    }
    return true;
  }

  void start_using() {
    if (frame().joined || !frame().in_from) return;
    frame().expects_table = true;
    // In MySQL's DELETE FROM a USING ..., what came before were aliases.
    if (tokens_.mysql()) {
      usage_.targets.resize(frame().first_target);
      usage_.sources.resize(frame().first_source);
    }
  }

  bool ends_from(std::size_t at) {
    const std::string_view word = tokens_.word(at);
    if (word == "set" && frame().verb == Verb::update && frame().in_from) {
      note_assignments(at);
    } else if (word == "set" && frame().verb == Verb::merge) {
      frame().verb = Verb::other;
    } else if (word == "into") {
      if (!usage_.into) usage_.into = at;
    } else if (word == "fetch" && !frame().in_from &&
               tokens_.is_any(at - 1, {";", "begin", "then", "else", "loop", "do"})) {
      frame().verb = Verb::fetch;
    } else if (word == "loop" || word == "returning") {
      if (tokens_.mysql() && (word == "loop" || frame().verb == Verb::other)) return false;
    } else if (!one_of(word,
                       {"where", "group", "having", "order", "limit", "union", "intersect", "except", "window"}) ||
               tokens_.is(at - 1, "for")) {
      return false;
    }
    frame().in_from = false;
    frame().writing.reset();
    return true;
  }

  void note_assignments(std::size_t set) {
    if (usage_.targets.size() - frame().first_target > most_targets_with_columns || set < assignments_end_) return;
    const Range list = assignments(tokens_, set, range_.end);
    assignments_end_ = list.end;
    const Columns columns = assigned_columns(tokens_, list);
    for (std::size_t index = frame().first_target; index < usage_.targets.size(); ++index) {
      usage_.targets[index].assigned = columns;
    }
  }

  bool modifier(std::size_t at) {
    const std::string_view word = tokens_.word(at);
    if ((word == "for" && tokens_.is_any(at + 1, {"update", "share", "no", "key"})) ||
        (word == "lock" && tokens_.is(at + 1, "in"))) {
      usage_.locks_rows = true;
      frame().in_from = false;
      return true;
    }
    usage_.samples |= word == "tablesample";
    usage_.outer_join |= one_of(word, {"left", "right"}) && tokens_.is_any(at + 1, {"join", "outer"});
    return false;
  }

  [[nodiscard]] bool defines_common_table(std::size_t at) const {
    const std::size_t as = tokens_.is(at + 1, "(") ? tokens_.after(at + 1) : at + 1;
    return tokens_.is_name(at) && tokens_.is(as, "as") &&
           tokens_.is(tokens_.skip(as + 1, {"not", "materialized"}), "(");
  }

  std::size_t name(std::size_t at) {
    if (frame().in_with && tokens_.is_any(at - 1, {"with", "recursive", ","}) && defines_common_table(at)) {
      usage_.common_tables.insert(tokens_.folded_name(at));
      return tokens_.is(at + 1, "(") ? note_column_aliases(at + 1) : at + 1;
    }
    QualifiedName found = tokens_.qualified_name(at);
    const Range range = found.range;
    const TokenKind before = tokens_.kind(at - 1);
    const bool follows_value =
        at > range_.begin && (tokens_.is_any(at - 1, {"as", ")"}) || tokens_.is_plain_name(at - 1) ||
                              before == TokenKind::number || before == TokenKind::string);
    if (tokens_.is(range.end, "(")) {
      const bool keyword = range.end == at + 1 && !tokens_.is_plain_name(at);
      usage_.calls.push_back({std::move(found), !follows_value && !keyword && !tokens_.is(at - 1, "::")});
    } else {
      if (follows_value && found.schema.empty()) usage_.aliases.insert(folded(found.name));
      usage_.others.push_back(range);
    }
    return range.end;
  }

  std::size_t note_column_aliases(std::size_t open) {
    const Range list = tokens_.inside(open);
    for (std::size_t at = list.begin; at < list.end; ++at) usage_.aliases.insert(tokens_.folded_name(at));
    return list.end + 1;
  }

  const Tokens& tokens_;
  Range range_;
  std::vector<Frame> frames_;
  std::size_t assignments_end_ = 0;
  Usage usage_;
};

}  // namespace

Usage find_usage(const Tokens& tokens, Range range) { return Walker(tokens, range).run(); }

Range assignments(const Tokens& tokens, std::size_t set, std::size_t limit) {
  std::size_t end = set;
  do {
    end = tokens.find({end + 1, limit}, {"from", "where", "returning", "order", "limit", ";", ")"});
  } while (end < limit && ((tokens.is(end, "from") && is_comparison_from(tokens, end)) ||
                           (tokens.is(end, "returning") && tokens.mysql())));
  return {set + 1, end};
}

}  // namespace cistern::sql
