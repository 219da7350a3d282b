#include "session/postgres/settings.hpp"

#include <sstream>

#include "protocol/postgres/messages.hpp"

namespace cistern::session::postgres {

std::string export_query(const std::set<std::string>& custom) {
  std::string query =
      "SELECT pg_catalog.string_agg(name || ' x' || pg_catalog.encode(pg_catalog.convert_to("
      "pg_catalog.current_setting(name, true), 'UTF8'), 'hex'), ' ') FROM (SELECT name FROM pg_catalog.pg_settings"
      " WHERE source = 'session' AND name !~ '^transaction_' UNION SELECT 'role' UNION SELECT 'session_authorization'";
  for (const std::string& name : custom) query += " UNION SELECT '" + name + "'";
  return query + ") s";
}

std::optional<Settings> read_export(std::span<const std::string> row) {
  if (row.size() != 1) return std::nullopt;
  Settings settings;
  std::istringstream words(row[0]);
  for (std::string name, value; words >> name >> value;) {
    if (!is_plain_setting_name(name + value)) return std::nullopt;
    settings[name] = value.substr(1);
  }
  return settings;
}

std::string restore_query(const Settings* has, const Settings* wanted) {
  const Settings none;
  const Settings& settings = wanted != nullptr ? *wanted : none;
  const bool only_named = has == nullptr || (has->size() == 1 && settings.contains("application_name") &&
                                             has->contains("application_name"));
  std::string query = only_named ? "" : "RESET ALL; RESET SESSION AUTHORIZATION; RESET ROLE;";
  const auto set = [&](const std::string& name) {
    const auto found = settings.find(name);
    if (found == settings.end()) return;
    query += "SELECT pg_catalog.set_config('" + name + "', pg_catalog.convert_from(pg_catalog.decode('" +
             found->second + "', 'hex'), 'UTF8'), false);";
  };
  // The login may be allowed to set what the role may not. A short timeout could stop this very query.
  for (const auto& [name, value] : settings) {
    if (name != "role" && name != "session_authorization" && name != "statement_timeout") set(name);
  }
  for (const char* name : {"session_authorization", "role", "statement_timeout"}) set(name);
  return query;
}

std::string encode_lone_query(std::string_view text) {
  namespace wire = protocol::postgres;
  return wire::encode(wire::Parse{{}, text}) + wire::encode(wire::Bind{{}, {}, binary_results}) +
         wire::encode(wire::Execute{}) + std::string(wire::sync);
}

}  // namespace cistern::session::postgres
