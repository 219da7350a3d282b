#pragma once

#include "analysis/builtins.hpp"
#include "analysis/scope.hpp"

namespace cistern::analysis {

ValueClass call_function(const sql::Name& name, const sql::Expressions& arguments, const Scope& scope);
// For a name that may just as well be a column, a type or a keyword.
void call_if_function(const sql::Name& name, ValueClass argument, const Scope& scope);
void call_procedure(const sql::Name& name, const sql::Expressions& arguments, const Scope& scope);
// All that a statement may run of what it names without being parsed.
void call_all_named(const sql::Remainder& remainder, const Scope& scope);
// A value of this type is made.
void convert_to_type(const sql::Name& type, const Scope& scope);

void apply_builtin(Builtin builtin, Findings& findings);

}  // namespace cistern::analysis
