#include "catalog/mysql/grants.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "catalog/failure.hpp"
#include "catalog/names.hpp"

namespace cistern::catalog::mysql {
namespace {

// In each, the first lists the accounts.
constexpr std::array mariadb_wide{
    "SELECT Host, User, JSON_VALUE(Priv, '$.access'), JSON_VALUE(Priv, '$.default_role'), "
    "JSON_VALUE(Priv, '$.account_locked'), JSON_VALUE(Priv, '$.password_last_changed') FROM mysql.global_priv",
    "SELECT * FROM mysql.db",
    "SELECT * FROM mysql.roles_mapping",
    "SELECT Host, User, Proxied_host, Proxied_user FROM mysql.proxies_priv",
};

constexpr std::array mysql_wide{
    "SELECT Host, User, Select_priv, Execute_priv, Show_view_priv, Super_priv, User_attributes->'$.Restrictions', "
    "@@mandatory_roles, @@activate_all_roles_on_login, account_locked, password_expired FROM mysql.user",
    "SELECT * FROM mysql.db",
    "SELECT 'granted', e.* FROM mysql.role_edges e",
    "SELECT * FROM mysql.default_roles",
    "SELECT Host, User, Proxied_host, Proxied_user FROM mysql.proxies_priv",
};

constexpr const char* object_grants =
    "SELECT Db, Table_name, Host, User, '', CONCAT(Table_priv) FROM mysql.tables_priv "
    "UNION ALL SELECT Db, Table_name, Host, User, Column_name, CONCAT(Column_priv) FROM mysql.columns_priv";
constexpr const char* routine_grants =
    "SELECT Db, Routine_name, Host, User, Routine_type, Proc_priv FROM mysql.procs_priv";

// Takes the name in backticks that `text` starts with.
std::optional<std::string> take_name(std::string_view& text) {
  if (!text.starts_with('`')) return std::nullopt;
  std::string name;
  for (text.remove_prefix(1); !text.empty(); text.remove_prefix(1)) {
    if (text.starts_with("``")) {
      text.remove_prefix(1);
    } else if (text.starts_with('`')) {
      text.remove_prefix(1);
      return name;
    }
    name += text.front();
  }
  return std::nullopt;
}

// The name in backticks that `text` starts with, if `.*` follows it.
std::optional<std::string> whole_database(std::string_view text) {
  const std::optional<std::string> name = take_name(text);
  return text.starts_with(".* ") ? name : std::nullopt;
}

// As SHOW GRANTS takes them.
std::vector<std::string> list_accounts(Connection& connection) {
  std::vector<std::string> accounts;
  for (const Row& row : connection.query("SELECT DISTINCT BINARY GRANTEE FROM information_schema.USER_PRIVILEGES")) {
    // It is 'user'@'host', with no escapes.
    const std::string grantee = row.text(0);
    const std::size_t at = grantee.rfind("'@'");
    if (at == std::string::npos) continue;
    accounts.push_back(enclosed(grantee.substr(1, at - 1), '`') + '@' +
                       enclosed(grantee.substr(at + 3, grantee.size() - at - 4), '`'));
  }
  if (!connection.is_mariadb()) return accounts;
  for (const Row& row : connection.query("SELECT User FROM mysql.global_priv WHERE JSON_VALUE(Priv, '$.is_role')"))
    accounts.push_back(enclosed(row.text(0), '`'));
  return accounts;
}

bool is_like(std::string_view name, std::string_view pattern) {
  std::string glob;
  bool escaped = false;
  for (const char c : pattern) {
    if (!escaped && (c == '%' || c == '_')) {
      glob += c == '%' ? '*' : '?';
    } else if (escaped || c != '\\') {
      glob += {'\\', c};
    }
    escaped = !escaped && c == '\\';
  }
  return fnmatch(glob.c_str(), std::string(name).c_str(), 0) == 0;
}

}  // namespace

Rights::Rights(const std::vector<std::string>& lines) {
  constexpr std::string_view on = " ON ";
  for (const std::string& text : lines) {
    const std::size_t first = text.find(' ');
    const std::size_t last = text.find(on);
    if (last == std::string::npos || text.find('`') < last) continue;  // A role, or columns.
    const std::string_view target = std::string_view(text).substr(last + on.size());
    Line line{.revokes = text.starts_with("REVOKE"),
              .privileges = std::string(1, ',').append(text, first, last - first) + ',',
              .database = whole_database(target)};
    if (line.database || target.starts_with("*.* ")) lines_.push_back(std::move(line));
  }
}

bool Rights::Line::covers(std::string_view privilege) const {
  return privileges == ", ALL PRIVILEGES," || privileges.find(", " + std::string(privilege) + ",") != std::string::npos;
}

bool Rights::has_globally(std::string_view privilege) const {
  return std::ranges::any_of(lines_, [&](const Line& line) { return !line.database && line.covers(privilege); });
}

bool Rights::has(std::string_view privilege, std::string_view database) const {
  bool granted = has_globally(privilege);
  bool every_pattern_grants = true;
  bool matched = false;
  for (const Line& line : lines_) {
    if (!line.database || !is_like(database, *line.database)) continue;
    if (line.revokes) {
      granted = granted && !line.covers(privilege);
    } else {
      // The server uses just one of the patterns that match.
      matched = true;
      every_pattern_grants = every_pattern_grants && line.covers(privilege);
    }
  }
  return granted || (matched && every_pattern_grants);
}

std::uint64_t Grants::on(const Name& object) const {
  const auto found = objects.find({folded(object.schema), folded(object.name)});
  return found == objects.end() ? 0 : found->second;
}

void Grants::add_line(std::string_view line) {
  if (line.starts_with("GRANT USAGE ON *.* ")) return void(accounts[std::to_string(protocol::hash(line))] = 1);
  for (std::string_view rest = line; !rest.empty();) {
    const std::optional<std::string> database = take_name(rest);
    if (!database) {
      rest.remove_prefix(std::min<std::size_t>(1, rest.size()));
    } else if (rest.starts_with(".`")) {
      rest.remove_prefix(1);
      objects[{folded(*database), folded(take_name(rest).value_or(""))}] += protocol::hash(line);
      return;
    }
  }
  wide += protocol::hash(line);
}

Grants read_grants_in_force(Connection& connection) {
  Grants grants;
  for (const std::string& account : list_accounts(connection)) {
    try {
      for (const Row& row : connection.query("SHOW GRANTS FOR " + account)) grants.add_line(row.text(0));
    } catch (const Failure& failure) {
      // It has just been dropped, or is not in force yet.
      if (failure.kind() == Failure::Kind::unreachable) throw;
    }
  }
  return grants;
}

std::optional<Grants> read_grants(Connection& connection) {
  try {
    Grants grants;
    using Queries = std::span<const char* const>;
    const Queries wide = connection.is_mariadb() ? Queries(mariadb_wide) : Queries(mysql_wide);
    for (const Row& account : connection.query(wide.front())) {
      const bool has_none = connection.is_mariadb()
                                ? account.number(2) == 0
                                : account.text(2) + account.text(3) + account.text(4) + account.text(5) == "NNNN";
      // A new host for an old name may take that name's logins.
      (has_none ? grants.accounts["user " + account.text(1)] : grants.wide) += account.hash();
    }
    for (const char* sql : wide.subspan(1)) grants.wide += hash_rows(connection.query(sql));
    for (const char* sql : {object_grants, routine_grants}) {
      for (const Row& row : connection.query(sql)) {
        grants.objects[{folded(row.text(0)), folded(row.text(1))}] += row.hash();
      }
    }
    return grants;
  } catch (const Failure& failure) {
    if (failure.kind() != Failure::Kind::denied) throw;
    return std::nullopt;
  }
}

}  // namespace cistern::catalog::mysql
