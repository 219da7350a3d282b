#include "catalog/verifiers.hpp"

#include <boost/algorithm/hex.hpp>

#include "catalog/loader.hpp"
#include "catalog/mysql/connection.hpp"
#include "catalog/names.hpp"
#include "catalog/postgres/connection.hpp"
#include "protocol/crypto.hpp"

namespace cistern::catalog {
namespace {

constexpr const char* postgres_query =
    "SELECT rolname, CASE WHEN rolvaliduntil < now() THEN NULL ELSE rolpassword END FROM pg_authid WHERE rolname = $1";

// Of a name's accounts, the server takes the most specific whose host fits Cistern's.
std::string mysql_query(const std::string& user) {
  return "SELECT plugin, HEX(authentication_string) FROM mysql.user, (SELECT CONVERT(SUBSTRING_INDEX(USER(), '@', -1) "
         "USING binary) AS own) AS cistern WHERE CAST(User AS BINARY) = X'" +
         protocol::to_hex(user) +
         "' ORDER BY Host = own OR (own = 'localhost' AND Host IN ('127.0.0.1', '::1')) DESC, "
         "IFNULL(LOCATE('/', Host) AND INET_ATON(SUBSTRING_INDEX(Host, '/', 1)) = INET_ATON(own) & "
         "IF(Host LIKE '%/%.%', INET_ATON(SUBSTRING_INDEX(Host, '/', -1)), "
         "~0 << (32 - CAST(SUBSTRING_INDEX(Host, '/', -1) AS SIGNED))), 0) DESC, "
         "own LIKE Host DESC, LENGTH(Host) DESC LIMIT 1";
}

Rows with_cure(const std::function<Rows()>& query, const std::function<std::string()>& cure) {
  try {
    return query();
  } catch (const Failure& failure) {
    if (failure.kind() != Failure::Kind::denied) throw;
    throw Failure(failure.kind(), std::string(failure.what()) + ". " + cure());
  }
}

ReadVerifier connect_to_postgres(const config::Backend& backend, const std::string& query, std::stop_token stop) {
  const std::string database = home_database(backend);
  const auto connection = std::make_shared<postgres::Connection>(backend, database, std::move(stop));
  connection->set_timeout(connect_timeout);
  std::string cure = !query.empty() ? "Let the monitor run --auth-query"
                                    : "Give --users, or in the database " + enclosed(database, '"') +
                                          " as a superuser run: GRANT SELECT (rolname, rolpassword, "
                                          "rolvaliduntil) ON pg_catalog.pg_authid TO " +
                                          enclosed(backend.user.get(), '"');
  return [connection, cure = std::move(cure), sql = query.empty() ? postgres_query : query](const std::string& user) {
    const Rows rows = with_cure([&] { return connection->query(sql.c_str(), user); }, [&] { return cure; });
    if (!rows.empty() && rows.front().size() < 2)
      throw Failure(Failure::Kind::statement, "--auth-query must give two columns: the name and the verifier");
    // A function gives a row of NULLs for an unknown user, and the server cuts a long name short.
    return rows.empty() || rows.front().text(0) != user ? std::nullopt
                                                        : std::optional(Verifier{{}, rows.front().text(1)});
  };
}

ReadVerifier connect_to_mysql(const config::Backend& backend, std::stop_token stop) {
  const auto connection = std::make_shared<mysql::Connection>(backend, "", std::move(stop));
  connection->set_timeout(connect_timeout);
  const auto cure = [connection] {
    const std::string account = connection->query("SELECT CURRENT_USER()").at(0).text(0);
    const std::size_t at = account.rfind('@');
    return "Give --users, or run: GRANT SELECT ON mysql.* TO " + enclosed(account.substr(0, at), '`') + '@' +
           enclosed(account.substr(at + 1), '`');
  };
  return [connection, cure](const std::string& user) -> std::optional<Verifier> {
    const Rows rows = with_cure([&] { return connection->query(mysql_query(user)); }, cure);
    if (rows.empty() || user.empty()) return std::nullopt;
    return Verifier{rows.front().text(0), boost::algorithm::unhex(rows.front().text(1))};
  };
}

}  // namespace

ReadVerifier connect_for_verifiers(const config::Backend& backend, const std::string& query, std::stop_token stop) {
  return backend.engine == Engine::postgres ? connect_to_postgres(backend, query, std::move(stop))
                                            : connect_to_mysql(backend, std::move(stop));
}

}  // namespace cistern::catalog
