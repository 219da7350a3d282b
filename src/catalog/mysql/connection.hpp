// The monitor's connection to a MySQL or MariaDB server. Every wait has a deadline and ends on a stop.
#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "catalog/destination.hpp"
#include "catalog/row.hpp"
#include "catalog/socket_wait.hpp"
#include "config/settings.hpp"

struct st_mysql;  // NOLINT(readability-identifier-naming): the client library names it.

namespace cistern::catalog::mysql {

// Begins each of the monitor's statements, so that they can be told from clients'.
inline constexpr std::string_view monitor_mark = "/* cistern monitor */ ";

class Connection {
 public:
  // Throws `Failure`, as does `query`. `database` may be empty.
  Connection(const config::Backend& backend, const std::string& database, std::stop_token stop);

  Rows query(const std::string& sql);
  // Whether the last query left something out, as information_schema does with only a warning when it meets a lock.
  bool was_cut_short();

  // How long a query waits for a silent server.
  void set_timeout(Clock::duration timeout) { timeout_ = timeout; }
  [[nodiscard]] bool is_mariadb() const;
  // Its file and position. No row if there is none.
  Rows binary_log_status();
  [[nodiscard]] st_mysql* handle() const { return handle_.get(); }

 private:
  void connect(const config::Backend& backend, const std::string& database);
  int wait(int status, Clock::time_point deadline);
  [[noreturn]] void fail() const;

  std::unique_ptr<st_mysql, void (*)(st_mysql*)> handle_;
  std::stop_token stop_;
  Destination destination_;
  Clock::duration timeout_ = reply_timeout;
};

}  // namespace cistern::catalog::mysql
