// DDL. A read rests on the definition tag of every relation, routine and type that it reaches, so naming the object
// that changes is enough for all that is built on it. Whatever else DDL changes, the reload after it finds.
#pragma once

#include "analysis/scope.hpp"

namespace cistern::analysis {

void analyse_definition(const sql::Definition& definition, const Scope& scope);
void fire_event_triggers(Reach& reach);

// The name in the schema where CREATE would put it.
void redefine_name(const sql::Name& name, const Scope& scope);
bool creates_temporary(const sql::Definition& definition, const Scope& scope);
// For a temporary object whose code the analysis of later statements would not see.
void hide_temporary(const Scope& scope);
void create_hidden_temporary(const Scope& scope);

// table_definitions.cpp
// Of a table, a view or a sequence.
void create_relation(const sql::Definition& definition, const Scope& scope);
void alter_relation(const sql::Definition& definition, const Scope& scope);
void change_relation(const sql::Name& name, const Scope& scope);
// Whether only a temporary relation can be meant.
bool is_only_temporary(const sql::Name& name, const Scope& scope);
// PostgreSQL's SELECT ... INTO.
void create_table_into(const sql::Into& into, const Scope& scope);

}  // namespace cistern::analysis
