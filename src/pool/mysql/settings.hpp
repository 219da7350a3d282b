// How a client's settings are read from one server connection and given to another. A value is empty for NULL, and
// else follows an equals sign. That of a user variable is an expression.
#pragma once

#include <set>
#include <span>
#include <string>

#include "pool/internal_queries.hpp"
#include "pool/pooled_connection.hpp"

namespace cistern::pool::mysql {

// Beside the variables. The database is listed only while it may not be the login's.
inline const std::string database_setting = " database";
inline const std::string role_setting = " role";
// The client's own last reset, if that left other than a login does. The other settings come after it.
inline const std::string reset_setting = " reset";

enum class Reset : std::uint8_t { none, change_user, reset_connection };
Reset reset_in(const Settings* settings);
// What the server keeps through a client's reset: the role, and for COM_RESET_CONNECTION the database.
std::shared_ptr<const Settings> settings_after(Reset reset, const Settings* before, ResetLoss loss);

std::string export_query(const std::set<std::string>& names);
std::optional<Settings> read_export(const std::set<std::string>& names, const InternalResult& result,
                                    const PooledConnection& connection);
// Whether the connection has something that setting `wanted` would not replace.
bool needs_reset(const PooledConnection& connection, const Settings* wanted);
bool can_restore(const PooledConnection& connection, const Settings* wanted);
// Statements that give a connection these settings, if they replace all that it `has`.
std::vector<std::string> restore_queries(const Settings& wanted, const Settings* has, Flavour flavour);
std::string to_value(std::string_view text);

}  // namespace cistern::pool::mysql
