// What drivers for PostgreSQL and MySQL expect of a server, put in SQLite's terms.
#pragma once

#include <optional>
#include <string>

#include "admin/registry.hpp"
#include "admin/words.hpp"

namespace cistern::admin {

std::string to_sqlite(Words words, const CommandRegistry& registry);

// Each parameter has the type of the column that it is compared with or stored in, or else is text.
std::vector<Type> parameter_types(Words words, const CommandRegistry& registry);

// The answer to what a driver sends of its own accord, such as SET NAMES. Throws `Mistake` for a SET that a DBA may
// expect to do something.
std::optional<Result> answer_driver_query(Words words, const CommandRegistry& registry);

// Throws `Mistake` for what looks like a command of ProxySQL's or MySQL's, for which SQLite's error would not say so.
void refuse_unknown_command(Words words);

}  // namespace cistern::admin
