// How a client's settings are read from one server connection and given to another. A value is empty for NULL, and
// else follows an equals sign.
#pragma once

#include <set>
#include <span>
#include <string>

#include "session/account.hpp"

namespace cistern::session::mysql {

// Beside the variables. The database is listed only while it is not the login's.
inline const std::string database_setting = " database";
inline const std::string role_setting = " role";

std::string export_query(const std::set<std::string>& names);
std::optional<Settings> read_export(const std::set<std::string>& names, std::span<const std::string> row,
                                    const Account& account);
// Statements that give a connection these settings, if it has no others.
std::vector<std::string> restore_queries(const Settings& wanted, Flavour flavour);
std::string to_literal(std::string_view text);

}  // namespace cistern::session::mysql
