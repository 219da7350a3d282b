#include "pool/mysql/settings.hpp"

#include <algorithm>

#include "catalog/names.hpp"
#include "pool/mysql/user_variables.hpp"
#include "protocol/crypto.hpp"

namespace cistern::pool::mysql {
namespace {

const std::string by_change_user = "=user";
const std::string by_reset_connection = "=connection";

bool lists(const Settings* settings, const std::string& name) {
  return settings != nullptr && settings->contains(name);
}

}  // namespace

Reset reset_in(const Settings* settings) {
  if (!lists(settings, reset_setting)) return Reset::none;
  return settings->at(reset_setting) == by_change_user ? Reset::change_user : Reset::reset_connection;
}

std::shared_ptr<const Settings> settings_after(Reset reset, const Settings* before, ResetLoss loss) {
  Settings kept;
  if (lists(before, role_setting)) kept.insert(*before->find(role_setting));
  if (reset == Reset::reset_connection) {
    if (lists(before, database_setting)) kept.insert(*before->find(database_setting));
    if (loss != ResetLoss::nothing) kept[reset_setting] = by_reset_connection;
  } else if (loss == ResetLoss::login) {
    kept[reset_setting] = by_change_user;
  }
  return kept.empty() ? nullptr : std::make_shared<const Settings>(std::move(kept));
}

std::string export_query(const std::set<std::string>& names) {
  const auto column = [](const std::string& value) { return "CONCAT(_binary '=', CAST(" + value + " AS BINARY)) c"; };
  std::string query = "SELECT " + column("DATABASE()");
  for (const std::string& name : names) {
    query += ", ";
    query += name.starts_with('@') ? variable_columns(name)
                                   : column(name == role_setting ? "CURRENT_ROLE()" : "@@SESSION." + name);
  }
  return query + " LIMIT 1";
}

std::optional<Settings> read_export(const std::set<std::string>& names, const InternalResult& result,
                                    const PooledConnection& connection) {
  const Account& account = connection.account_state->account;
  const std::span<const std::string> row = result.row;
  std::size_t columns = 1;
  for (const std::string& name : names) columns += name.starts_with('@') ? columns_of_variable : 1;
  // Nothing but a DROP leaves a connection without a database.
  if (row.size() != columns || result.columns.size() != columns || (row[0].empty() && !account.database.empty()))
    return std::nullopt;
  Settings settings;
  if (lists(connection.settings.get(), reset_setting)) settings.insert(*connection.settings->find(reset_setting));
  // init_connect may have chosen another.
  if (!row[0].empty() && (row[0].substr(1) != account.database || connection.reset_loss == ResetLoss::login))
    settings[database_setting] = row[0];
  for (std::size_t column = 1; const std::string& name : names) {
    if (!name.starts_with('@')) {
      settings[name] = row[column++];
      continue;
    }
    const std::optional<std::string> value =
        read_variable(row.subspan(column), std::span(result.columns).subspan(column));
    if (!value) return std::nullopt;
    settings[name] = '=' + *value;
    column += columns_of_variable;
  }
  return settings;
}

bool needs_reset(const PooledConnection& connection, const Settings* wanted) {
  return reset_in(connection.settings.get()) != reset_in(wanted) || !replaces_all(wanted, connection.settings.get());
}

bool can_restore(const PooledConnection& connection, const Settings* wanted) {
  // COM_CHANGE_USER keeps the role, and does not run init_connect again.
  if (lists(connection.settings.get(), role_setting) && !lists(wanted, role_setting)) return false;
  return connection.reset_loss != ResetLoss::login || reset_in(wanted) != Reset::none ||
         !needs_reset(connection, wanted);
}

std::string to_value(std::string_view text) {
  if (!text.empty() && text.find_first_not_of("0123456789.") == std::string::npos) return std::string(text);
  return text.empty() ? "SPACE(0)" : "_utf8mb4 X'" + protocol::to_hex(text) + "'";
}

std::vector<std::string> restore_queries(const Settings& wanted, const Settings* has, Flavour flavour) {
  Settings differing = difference(wanted, has);
  // Some variables set others: a character set its collation, and max_join_size sql_big_selects.
  const auto sets_others = [](const auto& each) {
    return each.first.starts_with("character_set_") || each.first == "max_join_size" || each.first == database_setting;
  };
  if (std::ranges::any_of(differing, sets_others)) differing = wanted;
  std::vector<std::string> queries;
  std::string assignments;
  for (const auto& [name, marked] : differing) {
    if (name == reset_setting) continue;
    const std::string value = marked.empty() ? marked : marked.substr(1);
    if (name == database_setting) {
      queries.push_back("USE " + catalog::enclosed(value, '`'));
    } else if (name == role_setting) {
      // MySQL gives a list that is quoted already.
      const std::string roles = flavour == Flavour::mariadb ? catalog::enclosed(value, '`') : value;
      queries.push_back("SET ROLE " + (value.empty() ? "NONE" : roles));
    } else if (name.starts_with('@')) {
      assignments.append(", ").append(name).append(" = ").append(value);
    } else {
      assignments.append(", @@SESSION.").append(name).append(" = ").append(marked.empty() ? "NULL" : to_value(value));
    }
  }
  // A role may be what lets it into the database.
  std::ranges::reverse(queries);
  if (!assignments.empty()) queries.push_back("SET" + assignments.substr(1));
  return queries;
}

}  // namespace cistern::pool::mysql
