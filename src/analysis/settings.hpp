#pragma once

#include <string_view>

#include "analysis/statements.hpp"

namespace cistern::analysis {

// Not what SET STATEMENT runs.
void analyse_setting(const sql::Setting& setting, const Scope& scope, Standing standing);
// RESET ALL, also as a part of DISCARD ALL.
void reset_all(Findings& findings, Standing standing);

// What setting this PostgreSQL parameter does to the connection. An empty name stands for any.
void set_parameter(std::string_view name, Findings& findings);
// Whether it could change how a literal is read.
bool changes_meaning(std::string_view parameter);
// MySQL's `@name` or `@@name`.
void read_variable(std::string_view spelled, const Scope& scope);
void assign_user_variable(std::string_view spelled, Findings& findings);
// `what` is `counts_rows` or `reads_warnings`.
void note_diagnostic_read(bool Effects::* what, const Scope& scope);

}  // namespace cistern::analysis
