#include "catalog/mysql/server_code.hpp"

#include <optional>

#include "catalog/failure.hpp"
#include "catalog/mysql/bodies.hpp"
#include "catalog/names.hpp"

namespace cistern::catalog::mysql {
namespace {

constexpr std::size_t longest_real_name = 64;

void add_event(ServerCode& code, const Name& name, const std::optional<std::string>& body, const std::string& mode) {
  const Name own{name.schema, std::string(longest_real_name, '_') + std::to_string(protocol::hash(name.name))};
  code.events.push_back({.name = own,
                         .language = body ? Language::sql : Language::unreadable,
                         .procedure = true,
                         .body = body.value_or(""),
                         .sql_mode = mode});
  code.statements.push_back("CALL " + enclosed(own.schema, '`') + '.' + enclosed(own.name, '`') + "()");
}

// An event's last run disables it as it starts, so one that ran lately may be running still.
void read_mariadb_events(Connection& connection, ServerCode& code) {
  for (const Row& row : connection.query("SELECT db, name, body, sql_mode FROM mysql.event WHERE status = 'ENABLED' "
                                         "OR last_executed > NOW() - INTERVAL 1 HOUR ORDER BY db, name")) {
    add_event(code, {row.text(0), row.text(1)}, row.text(2), row.text(3));
  }
}

void read_mysql_events(Connection& connection, ServerCode& code) {
  // LAST_EXECUTED is in the event's own time zone.
  for (const Row& row : connection.query(
           "SELECT EVENT_SCHEMA, EVENT_NAME, EVENT_DEFINITION, SQL_MODE FROM information_schema.EVENTS WHERE "
           "STATUS = 'ENABLED' OR LAST_EXECUTED > NOW() - INTERVAL 1 DAY ORDER BY EVENT_SCHEMA, EVENT_NAME")) {
    const Name name{row.text(0), row.text(1)};
    add_event(code, name, exact_body(connection, "EVENT", name, row.text(2)), row.text(3));
  }
}

// MySQL hides events from an account that could not also drop them, but shows when it has none to run.
bool scheduler_has_work(Connection& connection) {
  return !connection
              .query(
                  "SELECT 1 FROM information_schema.PROCESSLIST WHERE USER = 'event_scheduler' "
                  "AND STATE <> 'Waiting on empty queue'")
              .empty();
}

}  // namespace

ServerCode read_server_code(Connection& connection, const Rights& rights) {
  ServerCode code;
  const Row server = connection.query("SELECT @@init_connect, @@event_scheduler = 'ON'").at(0);
  code.has_init_connect = !server.text(0).empty();
  if (code.has_init_connect) code.statements.push_back(server.text(0));
  if (!server.flag(1)) return code;
  try {
    if (connection.is_mariadb()) {
      read_mariadb_events(connection, code);
    } else if (rights.has_globally("EVENT")) {
      read_mysql_events(connection, code);
    } else {
      code.has_hidden_events = scheduler_has_work(connection);
    }
  } catch (const Failure& failure) {
    // An account that cannot read mysql.event cannot read grants either, and caches nothing.
    if (failure.kind() != Failure::Kind::denied) throw;
  }
  if (code.has_hidden_events) add_event(code, {"mysql", "hidden"}, std::nullopt, {});
  return code;
}

}  // namespace cistern::catalog::mysql
