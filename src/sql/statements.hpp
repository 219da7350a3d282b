// Tells what kind of statement each one is, and what that kind does.
#pragma once

#include <map>
#include <string>

#include "sql/reach.hpp"

namespace cistern::sql {

struct Statement {
  const Tokens& tokens;
  Range range;
  Scope scope;
  bool alone = false;  // It is certainly all that the client's text holds.

  [[nodiscard]] std::string_view word(std::size_t offset) const { return tokens.word(range.begin + offset); }
  [[nodiscard]] Statement from(std::size_t at) const { return {tokens, range.from(at), scope, alone}; }
};

// Each returns false, having done nothing, if the statement is not of its family.
bool analyse_transaction(const Statement& statement, Findings& findings);
bool analyse_setting(const Statement& statement, Reach& reach);
bool analyse_definition(const Statement& statement, Reach& reach);

// The modes of BEGIN and SET TRANSACTION.
void note_release(const Statement& statement, Release release, Effects& effects);
void read_transaction_modes(const Statement& statement, Effects& effects);

// PostgreSQL's SELECT ... INTO, which creates a table.
void create_table_into(const Statement& statement, std::size_t into, Reach& reach);

// Leaves out empty statements, and keeps a routine's definition whole.
std::vector<Range> split_statements(const Tokens& tokens);

bool is_query(const Tokens& tokens, std::size_t at);

// A statement that is not known. On MySQL, `text` tells whether it could make a temporary table.
void not_understood(std::string_view text, Findings& findings);

class Interpreter {
 public:
  explicit Interpreter(Reach& reach) : reach_(reach), findings_(reach.findings()) {}

  // All the statements of a text, and all that they reach.
  void run(const Tokens& tokens, Scope scope, bool certain);

 private:
  void statement(const Statement& statement);
  void query(const Statement& statement);
  void nested_text(std::string_view text, const Syntax& syntax, const Scope& scope);
  void body(const Tokens& tokens, const Scope& scope);
  std::size_t body_statement(const Statement& command);
  void follow_bodies();

  // commands.cpp. Each returns false if the statement is not of its family.
  bool moves_rows(const Statement& statement);
  bool runs_code(const Statement& statement);
  bool inspects(const Statement& statement);
  bool maintains(const Statement& statement);
  void copy(const Statement& statement);
  void truncate(const Statement& statement);
  void explain(const Statement& statement);
  void prepare(const Statement& statement);
  void execute(const Statement& statement);
  void anonymous_block(const Statement& statement);
  void inner_statement(const Statement& outer, Range range);

  Reach& reach_;
  Findings& findings_;
  std::map<std::string, std::optional<std::string>> prepared_;  // By this text.
  NameSet executed_;
};

inline constexpr unsigned deepest_statement = 4;

}  // namespace cistern::sql
