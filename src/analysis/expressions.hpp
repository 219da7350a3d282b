#pragma once

#include "analysis/scope.hpp"

namespace cistern::analysis {

// `meets` is the class that the server is certain to give it if it is a literal or a parameter.
ValueClass analyse_expression(const sql::Expression& expression, const Scope& scope,
                              ValueClass meets = ValueClass::unknown);
void analyse_expressions(const sql::Expressions& expressions, const Scope& scope);

// The value of a string literal with at most a cast to text. The plan then holds only for this literal.
std::optional<std::string> literal_value(const sql::Expression& expression, const Scope& scope);

// For variables that a statement assigns from the row that it gives. One alone takes the whole row.
void assign_variable(const sql::Expression& target, const Row& values, const Scope& scope);
void assign_variables(const sql::Expressions& targets, const Row& values, const Scope& scope);

}  // namespace cistern::analysis
