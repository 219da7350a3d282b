// Follows a statement through the catalog: views, policies, routines, triggers, rules, partitions and cascades.
// What is found on the way goes on a queue, so no schema can overflow the stack, and each object is visited once.
#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <string>
#include <tuple>

#include "sql/builtins.hpp"
#include "sql/findings.hpp"
#include "sql/names.hpp"
#include "sql/usage.hpp"

namespace cistern::sql {

enum class Origin : std::uint8_t {
  client,      // The text being analysed.
  dynamic,     // A statement that it names or holds in a string.
  expression,  // A view, policy, rule or default.
  routine,     // The body of a routine or trigger.
};

struct Scope {
  SearchPath path;
  Origin origin = Origin::client;
  unsigned depth = 0;                   // Of statements within statements.
  std::span<const std::string> locals;  // MySQL: a routine's parameters and variables, in lower case and sorted.
};

// Text from the catalog that is yet to be read.
struct Body {
  std::string_view text;
  Syntax syntax;
  Scope scope;
};

class Reach {
 public:
  Reach(const Context& context, Findings& findings)
      : context_(context),
        findings_(findings),
        names_(context.schema, context.syntax.engine),
        distrusted_(context.outdated) {}

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const Names& names() const { return names_; }
  [[nodiscard]] Findings& findings() const { return findings_; }
  [[nodiscard]] bool mysql() const { return context_.syntax.engine == Engine::mysql; }

  // Any run of tokens that is made of queries, writes and expressions.
  Usage query(const Tokens& tokens, Range range, const Scope& scope);
  // Only the calls, for text with a grammar of its own. Returns whether one was of a known user routine.
  bool user_calls(const Tokens& tokens, Range range, const Scope& scope);
  void write(const Target& target, const Scope& scope);
  void refresh(const QualifiedName& name, const Scope& scope);
  void call_procedure(const QualifiedName& name, const Scope& scope);

  [[nodiscard]] bool may_be_temporary(const QualifiedName& name) const;
  void add_temporary_table(std::string_view name);
  // From here on the catalog may be out of date, since the text itself has changed it.
  void distrust_catalog() { distrusted_ = true; }
  // Code that cannot be read. On MySQL it may make a temporary table.
  void run_unknown_code();

  // Follows what is queued until a body has to be read, or nothing is left.
  std::optional<Body> next_body();

 private:
  struct Write {
    const catalog::Relation* relation;
    catalog::Events events;
    Columns assigned;
    bool as_ancestor = false;  // Only its triggers and keys apply.
  };

  // reads.cpp
  Relations resolve(const QualifiedName& name, const Scope& scope);
  Relations read_source(const QualifiedName& name, const Usage& usage, const Scope& scope);
  void read_others(const Tokens& tokens, const Usage& usage, const Relations& sources, const Scope& scope);
  void check_tokens(const Tokens& tokens, Range range, const Scope& scope);
  void check_last_insert_test(const Tokens& tokens, const Usage& usage, const Relations& sources);
  void note_columns(const catalog::Relation& relation, const Scope& scope);
  void read(const catalog::Relation& relation);
  void follow_read(const catalog::Relation& relation);
  void check_virtual_columns(const catalog::Relation& relation);
  void queue_expression(std::string_view text, const catalog::Name& owner);

  // calls.cpp
  void call(const Tokens& tokens, const Call& call, const Scope& scope);
  bool call_special(const Tokens& tokens, const Call& call, std::string_view name, const Scope& scope);
  void call_attributes(const Tokens& tokens, Range range, const Usage& usage, const Scope& scope);
  void call_indirectly(std::string_view key);
  void call_native(const catalog::Routine& routine);
  void call_unknown();
  void call_if_new(std::string_view name);
  void apply(Builtin builtin);
  void enter(const catalog::Routine& routine);

  // writes.cpp
  [[nodiscard]] bool is_server_bookkeeping(std::string_view schema, std::string_view table) const;
  void queue_write(Write write);
  void follow_write(const Write& write);
  void write_through_view(const catalog::Relation& view, catalog::Events events);
  void follow_cascades(const Write& write);
  void fire(const catalog::Relation& relation, const catalog::Trigger& trigger);

  const Context& context_;
  Findings& findings_;
  Names names_;
  std::deque<const catalog::Relation*> reads_;
  std::deque<Write> writes_;
  std::deque<Body> bodies_;
  std::set<const void*> seen_;  // Routines, and the text of bodies.
  std::set<const catalog::Relation*> named_;
  std::set<std::tuple<const catalog::Relation*, unsigned, Columns>> seen_writes_;
  NameSet new_temporary_tables_;
  bool distrusted_;
};

// Whether the server supplies the routine, or an extension's library does.
bool is_native(const catalog::Routine& routine);

void note_sequence_syntax(const Tokens& tokens, std::size_t at, Findings& findings);

// What reading and assigning MySQL's variables in these expressions does to the connection.
void note_variables(const Tokens& tokens, Range range, Findings& findings);
// For a statement that may assign to any user variable that it names.
void note_output_variables(const Tokens& tokens, Range range, Findings& findings);

// What setting this PostgreSQL parameter does to the connection.
void set_parameter(std::string_view name, Findings& findings);

}  // namespace cistern::sql
