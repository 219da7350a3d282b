// Follows a statement through the catalog: views, policies, routines, types, triggers, rules, partitions and cascades.
// What is found on the way goes on a queue, so no schema can overflow the stack, and each object is visited once.
#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <string>
#include <tuple>

#include "analysis/findings.hpp"
#include "analysis/names.hpp"
#include "analysis/temporaries.hpp"
#include "sql/parser.hpp"

namespace cistern::analysis {

enum class Origin : std::uint8_t {
  client,      // The text being analysed.
  dynamic,     // A statement that it names or holds in a string.
  expression,  // A view, policy, rule or default, whose names the server has already resolved.
  routine,     // The body of a routine or trigger.
};

// Whose USAGE of a schema PostgreSQL checks.
enum class Runner : std::uint8_t { session, definer };

// Where a text comes from, which decides how it is read.
struct Code {
  Origin origin = Origin::client;
  sql::Syntax syntax;
  SearchPath path;
  Runner runner = Runner::session;
  unsigned depth = 0;                         // Of statements within strings.
  const catalog::Routine* routine = nullptr;  // Whose parameters it can name.
  const catalog::Relation* table = nullptr;   // Whose columns it can name.
};

// Text from the catalog that is yet to be read.
struct Body {
  std::string_view text;
  sql::Body form = sql::Body::expressions;
  Code code;
};

struct RelationWrite {
  const catalog::Relation* relation;
  catalog::Events events;
  Columns assigned;
  WrittenRowsPtr rows;
  bool as_ancestor = false;  // Only its triggers and keys apply.
};

// The state of one text's analysis.
class Reach {
 public:
  explicit Reach(const Context& given)
      : context(given), names(given.schema, given.syntax.engine), findings(given.syntax.engine), temporaries(given) {}

  [[nodiscard]] bool mysql() const { return context.syntax.engine == Engine::mysql; }
  // Whether the text or its transaction may have changed what the catalog says of this name.
  [[nodiscard]] bool distrusts(std::string_view name) const;
  // Whether a string of ASCII, in a statement under this path, is those same bytes to the server.
  [[nodiscard]] bool knows_strings(const SearchPath& path) const {
    return !mysql() || (path && context.has_plain_strings);
  }
  // How to read a view's query or a policy.
  [[nodiscard]] Code code_of(const catalog::Relation& owner) const;

  void read(const catalog::Relation& relation);
  void write(RelationWrite write);
  void queue(const Body& body);
  // An expression or a view's query, as the catalog prints those of this relation.
  void queue_expression(std::string_view text, const catalog::Relation& owner, sql::Body form = sql::Body::expressions);
  // An operator of a library's matters only if the statement also has a value of one of its types.
  void queue_operator(const catalog::Operator& found);
  // Each returns true the first time.
  bool first_visit(const void* object, unsigned way = 0) { return visited_.emplace(object, way).second; }
  bool first_use_of_type(std::string_view name, unsigned way) { return types_.emplace(name, way).second; }

  // Follows what is queued until a body has to be read, or nothing is left.
  std::optional<Body> next_body();

  // Counts work that is not linear in the text. Once that is too much, it returns false and the text is not understood.
  bool spend(std::size_t steps);
  [[nodiscard]] bool is_exhausted() const;

  const Context& context;
  const Names names;
  Findings findings;
  Temporaries temporaries;

 private:
  bool follow_operators();

  std::deque<const catalog::Relation*> reads_;
  std::deque<RelationWrite> writes_;
  std::deque<Body> bodies_;
  std::vector<const catalog::Operator*> operators_;
  std::set<std::pair<const void*, unsigned>> visited_;
  std::set<std::pair<std::string, unsigned>> types_;
  std::set<std::tuple<const catalog::Relation*, unsigned, Columns, WrittenRowsPtr>> seen_writes_;
  std::size_t spent_ = 0;
};

// reads.cpp
// Every real relation that the name could mean.
Relations resolve_relation(Reach& reach, const sql::Name& name, const Code& code);
Relations read_relation(Reach& reach, const sql::Name& name, const Code& code);
void follow_read(Reach& reach, const catalog::Relation& relation);
// PostgreSQL checks USAGE only when it makes a plan, so an old plan may answer where a new one would be refused.
void check_usage(Reach& reach, const sql::Name& name, const Code& code);

// Of a view or a policy. Null if the body is anything else.
const sql::Query* only_query(const sql::Statement& body);

// writes.cpp
// `statement` is the one that names it, if there is one.
void write_relation(Reach& reach, const sql::Name& name, catalog::Events events, const Columns& assigned,
                    const Code& code, const sql::Write* statement = nullptr);
void follow_write(Reach& reach, const RelationWrite& write);

// routines.cpp
// Whether the server supplies the routine, or an extension's library does.
bool is_native(const catalog::Routine& routine);
void enter_routine(Reach& reach, const catalog::Routine& routine, Runner caller);
// How a body in MySQL is read under this sql_mode. Absent if the mode has another grammar.
std::optional<sql::Syntax> syntax_under(std::string_view sql_mode);

// types.cpp
enum class TypeUse : std::uint8_t {
  read,     // A value that is stored already.
  convert,  // A new value, which must pass a domain's checks.
  store,    // The same, or else the domain's default.
};
// Returns false if there is no such type.
bool use_type(Reach& reach, const std::string& name, TypeUse use);
void use_column_types(Reach& reach, const catalog::Relation& relation, TypeUse use);
// Returns whether a user's routine may stand behind it.
bool use_operator(Reach& reach, std::string_view symbol, const sql::Name& spelled, const Code& code);

}  // namespace cistern::analysis
