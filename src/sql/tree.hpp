// The syntax tree of both dialects. It keeps all that can read, write or run code, and drops what cannot, such as index
// hints and sort directions. Names are spelled as the catalog would spell them, and keywords are in lower case.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace cistern::sql {

struct Query;
struct Statement;

// `outer_qualifier.qualifier.name`. A table's qualifier is its schema, and a column's is its table.
struct Name {
  std::string qualifier;
  std::string name;
  std::string outer_qualifier;
};

struct Type {
  enum class Form : std::uint8_t {
    plain,      // PostgreSQL's standard spellings are given their names in the catalog.
    modified,   // With a length or a precision.
    of_column,  // %TYPE
    of_row,     // %ROWTYPE
  };

  Name name;
  Form form = Form::plain;
  bool is_array = false;
};

struct Expression {
  enum class Kind : std::uint8_t {
    number,
    string,
    parameter,
    constant,     // NULL, TRUE, FALSE or DEFAULT.
    keyword,      // A value such as CURRENT_DATE.
    variable,     // MySQL's. The name starts with its one or two signs.
    column,       // Or a routine's variable, or a whole row.
    all_columns,  // `*`, `t.*`, or `(operand).*`.
    field,        // `(operand).name`
    call,         // Its operands include those of FILTER, OVER and ORDER BY.
    operation,    // Named by its symbol or its keyword. A run of one operator is one node.
    cast,         // To the type `name`. Also a literal with a type before it.
    interval,     // MySQL's, named by its unit.
    row,
    array,
    any,  // ANY or SOME, on the right of an operator.
    subquery,
    other,  // It has no meaning beyond its operands'. MySQL's `_charset 'text'` is named by its first word.
  };

  Kind kind = Kind::other;
  Type::Form type_form = Type::Form::plain;
  bool is_array_type = false;
  std::uint32_t ordinal = 0;  // Which literal or parameter of the text it is.
  std::string_view text;      // Of a literal, as written.
  Name name;
  std::vector<Expression> operands;
  std::unique_ptr<Query> query;

  [[nodiscard]] bool is(Kind wanted, std::string_view named) const { return kind == wanted && name.name == named; }
};
using Expressions = std::vector<Expression>;

// Something in FROM, or the target of a write.
struct Source {
  enum class Kind : std::uint8_t { table, function, query, join };
  enum class Join : std::uint8_t { inner, left, right, full };
  enum class Rows : std::uint8_t { current, sample, history };

  Kind kind = Kind::table;
  Name name;
  std::string alias;
  std::vector<std::string> column_aliases;
  std::vector<Type> column_types;  // That a function's rows are given.
  Rows rows = Rows::current;
  std::unique_ptr<Query> query;
  Expressions expressions;  // A function's calls, a join's condition, or the arguments of a sample or a period.
  std::vector<Source> sides;
  Join join = Join::inner;
  bool merges_columns = false;  // NATURAL or USING.

  [[nodiscard]] const std::string& label() const { return alias.empty() ? name.name : alias; }
};

struct Output {
  Expression value;
  std::string alias;
  bool is_alias_string = false;  // So another text of the same shape may have another.
};

struct Select {
  std::vector<Output> outputs;
  std::vector<Source> from;
  std::optional<Expression> where;
  Expressions grouping;  // Of DISTINCT ON, GROUP BY, HAVING and WINDOW.
  bool merges_rows = false;
  bool counts_found_rows = false;
  bool refuses_cache = false;  // SQL_NO_CACHE.
};

struct ValueRows {
  std::vector<Expressions> rows;
};

// UNION and its kin, or with one operand a query in brackets.
struct SetOperation {
  std::vector<Query> operands;
};

struct ColumnAssignment {
  Name column;
  std::optional<Expression> value;  // Absent if it gets part of a value, or only a part of it is set.
};

struct Write {
  enum class Verb : std::uint8_t { insert, replace, update, remove, merge };

  Verb verb = Verb::insert;
  std::vector<Source> sources;       // The first is the target, but MySQL's UPDATE and DELETE may write any.
  std::vector<Name> deleted;         // The tables or aliases that MySQL's joined DELETE names.
  std::vector<std::string> columns;  // Of an INSERT. A name is empty if only part of the column is given.
  std::unique_ptr<Query> rows;
  std::vector<ColumnAssignment> assignments;  // Of an UPDATE, a MERGE or an upsert.
  Expressions conflict_key;
  std::string new_row_alias;  // MySQL 8's name for the row that an upsert offers.
  std::optional<Expression> where;
  std::vector<Output> returning;
  Expressions others;
  bool ignores_errors = false;
  bool discards_identity = false;  // OVERRIDING USER VALUE.
  bool splits_rows = false;        // FOR PORTION OF, which also inserts.
};

struct CommonTable {
  std::string name;
  std::vector<std::string> column_aliases;
  std::unique_ptr<Query> query;
};

struct Into {
  enum class Kind : std::uint8_t { variables, file, table, temporary_table };

  Kind kind = Kind::variables;
  Expressions variables;
  Name table;
};

// A read or a write: whatever WITH can stand before.
struct Query {
  std::vector<CommonTable> with;
  bool is_recursive = false;
  std::variant<Select, ValueRows, SetOperation, Write> body;
  Expressions order;
  Expressions limits;
  std::optional<Expression> offset;
  std::optional<Into> into;
  bool locks_rows = false;
};

// The part of a statement that is not parsed, since it can do no more than call what it names.
struct Remainder {
  std::vector<std::string_view> words;  // Those outside brackets.
  std::vector<Name> calls;              // Each name that has a bracket after it.
  std::vector<Name> names;              // All other names, and operators.

  [[nodiscard]] bool has(std::string_view word) const { return std::ranges::find(words, word) != words.end(); }
};

enum class Isolation : std::uint8_t { read_uncommitted, read_committed, repeatable_read, serializable };
enum class Access : std::uint8_t { unspecified, read_only, read_write };

struct TransactionControl {
  enum class Verb : std::uint8_t {
    begin,
    commit,
    rollback,
    savepoint,
    release,
    rollback_to,
    set,
    set_session,
    set_global,
    xa_start,
    xa_end,
    prepare,
    commit_prepared,
    rollback_prepared,
  };

  Verb verb = Verb::begin;
  std::optional<Isolation> isolation;
  Access access = Access::unspecified;
  bool has_modes = false;
  bool takes_snapshot = false;  // Or imports one.
  bool chains = false;
  std::string_view id;  // Of a prepared transaction, as written.
};

// SET and RESET.
struct Setting {
  enum class Scope : std::uint8_t { unspecified, session, global, transaction };
  struct Item {
    Scope scope = Scope::unspecified;
    Expression target;  // A variable, or a column for a bare name. Special forms are named like `names` and `role`.
    std::optional<Expression> value;  // On PostgreSQL only if it is one constant. RESET gives DEFAULT.
  };

  std::vector<Item> items;
  std::unique_ptr<Statement> statement;  // MariaDB's SET STATEMENT sets them for this alone.
};

// DDL, as far as its targets.
struct Definition {
  enum class Verb : std::uint8_t { create, alter, drop, grant };
  struct Reference {
    Name table;
    bool has_action = false;
  };

  Verb verb = Verb::create;
  std::string_view object;  // Such as `table`. A materialised view is a `table` too.
  std::vector<Name> names;
  std::vector<Name> new_names;
  std::optional<Name> table;    // That an index, a trigger, a policy or a rule is on.
  std::vector<Name> relatives;  // Parents, partitions, and the other side of an exchange.
  std::vector<Name> models;     // Named by LIKE or OF.
  std::vector<Reference> references;
  bool is_temporary = false;
  bool drops_on_commit = false;
  bool replaces = false;
  bool is_conditional = false;  // IF EXISTS or IF NOT EXISTS.
  bool is_unique = false;
  bool cascades = false;
  std::vector<Statement> statements;  // What fills a table, or what a rule or a routine will run.
  std::string language;
  std::string_view body;  // Of a PostgreSQL routine, as a string literal.
  Remainder remainder;
};

// Every other statement.
struct Command {
  enum class Verb : std::uint8_t {
    call,
    evaluate,         // MySQL's DO and SIGNAL.
    anonymous_block,  // `text` is a string literal.
    prepare,          // On PostgreSQL `text` is the statement.
    execute,
    execute_text,  // The first expression gives the statement.
    deallocate,    // No name stands for all.
    declare_cursor,
    use_cursor,
    close_cursor,
    copy_in,  // Also LOAD DATA.
    copy_out,
    truncate,
    refresh,
    explain,
    explain_analyze,
    show,
    get_diagnostics,
    use,
    discard,
    lock,
    unlock,
    flush,
    kill,
    listen,
    unlisten,
    load_library,
    handler,
    maintain,  // VACUUM, OPTIMIZE and their kin.
    notify,    // And others that use no table.
  };

  Verb verb = Verb::notify;
  std::vector<Name> names;
  Expressions expressions;
  Expressions outputs;  // Variables that it may assign.
  std::unique_ptr<Statement> statement;
  std::string_view text;
  Remainder remainder;
};

// In a routine: INTO, `:=`, a loop's variables, or RETURN.
struct Assignment {
  Expressions targets;
  bool returns = false;
  std::unique_ptr<Statement> source;  // Null if no statement gives the value.
};

struct Variable {
  std::string name;
  Type type;
  bool is_alias = false;  // Then `type` names the other variable.
};

// A routine's block, branch or loop. Conditions stand among the statements, since any of them may run.
struct Block {
  std::vector<Variable> variables;
  std::vector<Statement> statements;
};

struct Statement {
  std::variant<Query, TransactionControl, Setting, Definition, Command, Assignment, Block> node;
};

}  // namespace cistern::sql
