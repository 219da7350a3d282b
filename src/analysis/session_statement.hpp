// The statements that concern only the session, and whose replies can therefore be known in advance.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/schema.hpp"
#include "sql/tokens.hpp"
#include "sql/tree.hpp"

namespace cistern::analysis {

struct SessionStatement {
  enum class Kind : std::uint8_t {
    other,
    begin,
    transaction_mode,  // PostgreSQL's SET TRANSACTION.
    end,
    setting,       // What it does depends only on its text, its parameters and the state before.
    deallocation,  // PostgreSQL.
    state_read,
    found_rows,  // Just SELECT FOUND_ROWS().
  };
  struct Operand {
    enum class Kind : std::uint8_t { unread, constant, parameter, default_value };

    Kind kind = Kind::unread;
    std::string constant;
    std::uint32_t parameter = 0;
  };
  struct Assignment {
    Operand name;
    Operand value;
    bool is_local = false;
  };

  Kind kind = Kind::other;
  sql::Access access = sql::Access::unspecified;  // Of a BEGIN.
  std::vector<Assignment> assignments;            // PostgreSQL.
  bool returns_values = false;                    // One column for each assignment, as set_config() gives it.
  bool lists_all_constants = false;               // Among the assignments.
  bool releases_objects = false;                  // It also closes all cursors, unlistens, or drops advisory locks.
};

// For a text that the analysis has found to use no table and to run no user's code.
SessionStatement read_session_statement(const sql::Tokens& tokens);

// Whether PostgreSQL keeps this setting as the very text that it is given, for nothing but current_setting().
bool is_placeholder(std::string_view name, const catalog::Schema& schema);

}  // namespace cistern::analysis
