// How a client's settings are read from one server connection and given to another. Values are UTF-8, in hex.
#pragma once

#include <set>
#include <span>
#include <string>

#include "pool/pooled_connection.hpp"

namespace cistern::pool::postgres {

// `custom` are the names that the server does not list.
std::string export_query(const std::set<std::string>& custom);
std::optional<Settings> read_export(std::span<const std::string> row);
// Keeps a connection that has custom settings of unknown names from other clients than this one.
void mark_unnamed(Settings& settings, std::string_view client);
bool can_restore(const PooledConnection& connection, const Settings* wanted);
std::string restore_query(const Settings* has, const Settings* wanted);

bool has_login_triggers(std::string_view server_version);
// For a new connection. It gives a row if a login trigger has run, and then sets a mark. A trigger's custom settings
// cannot be listed, but RESET ALL clears the mark along with them, and so it shows among the client's settings.
std::string mark_login_query();

// A whole batch that runs one statement and gives binary results.
std::string encode_lone_query(std::string_view text);
inline constexpr std::string_view binary_results{"\0\0\0\0\0\1\0\1", 8};

}  // namespace cistern::pool::postgres
