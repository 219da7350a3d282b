// Text to tree. A text is accepted only if the grammar uses every token. A tree has views into its `Tokens`.
#pragma once

#include <functional>
#include <optional>

#include "sql/tokens.hpp"
#include "sql/tree.hpp"

namespace cistern::sql {

// Gives each statement to `take` in turn, with whether it is the only one. Returns false at the first that it cannot
// parse. A long script so never has more than one statement's tree in memory.
bool parse_script(const Tokens& tokens, const std::function<void(Statement& statement, bool alone)>& take);

// The forms in which a catalog keeps code.
enum class Body : std::uint8_t {
  sql,          // Statements, or PostgreSQL's RETURN or BEGIN ATOMIC.
  expressions,  // With commas between them.
  plpgsql,
  stored_program,  // MySQL's.
};

std::optional<Statement> parse_body(const Tokens& tokens, Body form);

}  // namespace cistern::sql
