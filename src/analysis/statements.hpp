// Each kind of statement.
#pragma once

#include <functional>
#include <string_view>

#include "analysis/scope.hpp"

namespace cistern::analysis {

enum class Standing : std::uint8_t {
  alone,      // It is all that the client's text holds.
  certain,    // It runs if the client's text succeeds.
  uncertain,  // It is in a branch, or in a comment for some versions.
};

// Gives the columns of its result, as far as they are known.
Row analyse_statement(const sql::Statement& statement, const Scope& scope, Standing standing);

// Every statement of a text, and all that they reach. `inspect` is then called if there is only one. Returns false if
// the text cannot be parsed.
bool analyse_script(const sql::Tokens& tokens, Reach& reach, Code code,
                    const std::function<void(const sql::Statement&)>& inspect = {});
// One that a statement holds in a string.
void analyse_nested(std::string_view text, std::optional<sql::Body> form, Reach& reach, const Code& code);

// commands.cpp
void analyse_command(const sql::Command& command, const Scope& scope, Standing standing);

// transactions.cpp
void analyse_transaction_control(const sql::TransactionControl& control, const Scope& scope, Standing standing);
void note_unpinned(PinReasons reasons, Standing standing, Effects& effects);

}  // namespace cistern::analysis
