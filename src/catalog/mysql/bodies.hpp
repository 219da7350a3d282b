// information_schema shows a stored program with the escapes in its strings undone, so that it cannot be lexed: MySQL
// prints 'it''s' as 'it's', and MariaDB '\\' as '\'. SHOW CREATE has the text as it was written.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "catalog/mysql/connection.hpp"
#include "catalog/schema.hpp"

namespace cistern::catalog::mysql {

// `kind` is FUNCTION, PROCEDURE, TRIGGER or EVENT, and `shown` the body in information_schema. Absent if it cannot be
// had.
std::optional<std::string> exact_body(Connection& connection, const std::string& kind, const Name& name,
                                      const std::string& shown);

// Cuts the body from a CREATE statement.
std::optional<std::string> body_within(std::string_view statement, std::string_view shown, std::string_view kind);

}  // namespace cistern::catalog::mysql
