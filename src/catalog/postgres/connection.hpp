// The monitor's connection to one PostgreSQL database. Every wait has a deadline and ends on a stop.
#pragma once

#include <memory>
#include <set>
#include <stop_token>
#include <string>

#include "catalog/destination.hpp"
#include "catalog/row.hpp"
#include "catalog/socket_wait.hpp"
#include "config/settings.hpp"

struct pg_conn;

namespace cistern::catalog::postgres {

class Connection {
 public:
  // Throws `Failure`, as do the queries. `replication` is the value of libpq's parameter of that name.
  Connection(const config::Backend& backend, const std::string& database, std::stop_token stop,
             const char* replication = nullptr);

  // Runs one or more statements, and returns the rows of the last that had any.
  Rows query(const std::string& sql);
  // Runs one statement, whose $1 is `parameter`.
  Rows query(const char* sql, const std::string& parameter);
  // Runs a statement that is planned only once for this connection.
  Rows query_prepared(const std::string& name, const char* sql, const std::optional<std::string>& parameter = {});

  // How long a query waits for a silent server.
  void set_timeout(Clock::duration timeout) { timeout_ = timeout; }
  [[nodiscard]] const Destination& destination() const { return destination_; }
  // Whether the id in the handshake is the server's own. A proxy may give another.
  [[nodiscard]] bool has_real_id() const { return has_real_id_; }
  [[nodiscard]] int server_version() const;
  [[nodiscard]] pg_conn* handle() const { return handle_.get(); }

 private:
  void finish_connecting(const config::Backend& backend, const std::string& grant);
  void refuse_pooler();
  Rows collect(int sent);
  void await_result(Clock::time_point deadline);
  [[noreturn]] void fail() const;

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
  std::stop_token stop_;
  Destination destination_;
  Clock::duration timeout_ = reply_timeout;
  bool has_real_id_ = true;
  std::set<std::string> prepared_;
};

}  // namespace cistern::catalog::postgres
