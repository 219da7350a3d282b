#include "session/mysql/settings.hpp"

#include "catalog/names.hpp"
#include "protocol/crypto.hpp"

namespace cistern::session::mysql {

std::string export_query(const std::set<std::string>& names) {
  const auto column = [](const std::string& value) { return "CONCAT(_binary '=', CAST(" + value + " AS BINARY)) c"; };
  std::string query = "SELECT " + column("DATABASE()");
  for (const std::string& name : names)
    query += ", " + column(name == role_setting ? "CURRENT_ROLE()" : "@@SESSION." + name);
  return query + " LIMIT 1";
}

std::optional<Settings> read_export(const std::set<std::string>& names, std::span<const std::string> row,
                                    const Account& account) {
  // Nothing but a DROP leaves a connection without a database.
  if (row.size() != names.size() + 1 || (row[0].empty() && !account.database.empty())) return std::nullopt;
  Settings settings;
  if (!row[0].empty() && row[0].substr(1) != account.database) settings[database_setting] = row[0];
  for (std::size_t column = 0; const std::string& name : names) settings[name] = row[++column];
  return settings;
}

std::string to_literal(std::string_view text) {
  return text.empty() ? "SPACE(0)" : "_utf8mb4 X'" + protocol::to_hex(text) + "'";
}

std::vector<std::string> restore_queries(const Settings& wanted, Flavour flavour) {
  std::vector<std::string> queries;
  std::string assignments;
  for (const auto& [name, marked] : wanted) {
    const std::string value = marked.empty() ? marked : marked.substr(1);
    if (name == database_setting) {
      queries.push_back("USE " + catalog::enclosed(value, '`'));
    } else if (name == role_setting) {
      // MySQL gives a list that is quoted already.
      const std::string roles = flavour == Flavour::mariadb ? catalog::enclosed(value, '`') : value;
      queries.push_back("SET ROLE " + (value.empty() ? "NONE" : roles));
    } else {
      const bool is_number = !value.empty() && value.find_first_not_of("0123456789.") == std::string::npos;
      assignments += (assignments.empty() ? "SET @@SESSION." : ", @@SESSION.") + name + " = ";
      assignments += marked.empty() ? "NULL" : (is_number ? value : to_literal(value));
    }
  }
  // A role may be what lets it into the database.
  std::ranges::reverse(queries);
  if (!assignments.empty()) queries.push_back(assignments);
  return queries;
}

}  // namespace cistern::session::mysql
