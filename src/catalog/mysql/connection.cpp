#include "catalog/mysql/connection.hpp"

#include <errmsg.h>
#include <mysql.h>
#include <mysqld_error.h>
#include <poll.h>

#include <algorithm>
#include <mutex>
#include <new>
#include <utility>

#include "catalog/failure.hpp"
#include "catalog/mysql/tls_first.hpp"
#include "catalog/statement_count.hpp"
#include "net/tune.hpp"

namespace cistern::catalog::mysql {
namespace {

MYSQL* new_handle() {
  static std::once_flag initialised;
  std::call_once(initialised, [] { mysql_library_init(0, nullptr, nullptr); });
  MYSQL* handle = mysql_init(nullptr);
  if (handle == nullptr) throw std::bad_alloc();
  return handle;
}

Failure::Kind kind_of(unsigned error) {
  switch (error) {
    case ER_ACCESS_DENIED_ERROR:
    case ER_ACCESS_DENIED_NO_PASSWORD_ERROR:
    case ER_HOST_NOT_PRIVILEGED: return Failure::Kind::login;
    case ER_BAD_DB_ERROR: return Failure::Kind::missing_database;
    case ER_DBACCESS_DENIED_ERROR:
    case ER_TABLEACCESS_DENIED_ERROR:
    case ER_COLUMNACCESS_DENIED_ERROR:
    case ER_SPECIFIC_ACCESS_DENIED_ERROR: return Failure::Kind::denied;
    default:
      return error >= CR_MIN_ERROR && error <= CR_MAX_ERROR ? Failure::Kind::unreachable : Failure::Kind::statement;
  }
}

Rows rows_of(MYSQL_RES* result) {
  Rows rows;
  while (MYSQL_ROW values = mysql_fetch_row(result)) {
    const unsigned long* lengths = mysql_fetch_lengths(result);
    std::vector<std::optional<std::string>> fields(mysql_num_fields(result));
    for (std::size_t column = 0; column < fields.size(); ++column) {
      if (values[column] != nullptr) fields[column].emplace(values[column], lengths[column]);
    }
    rows.emplace_back(std::move(fields));
  }
  return rows;
}

}  // namespace

Connection::Connection(const config::Backend& backend, const std::string& database, std::stop_token stop)
    : handle_(new_handle(), &mysql_close), stop_(std::move(stop)), destination_(backend) {
  connect(backend, database);
  net::tune(static_cast<int>(mysql_get_socket(handle())));
  query(std::string("SET NAMES utf8mb4, sql_mode = 'NO_BACKSLASH_ESCAPES', time_zone = '+00:00', autocommit = 1, "
                    "sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_quote_show_create = 1, "
                    "lock_wait_timeout = 1, ") +
        (is_mariadb() ? "max_statement_time = 30" : "max_execution_time = 30000"));
}

void Connection::connect(const config::Backend& backend, const std::string& database) {
  const std::size_t stack_size = std::size_t{1} << 20U;  // The library resolves names on a stack of its own.
  const config::Address& server = destination_.address();
  const unsigned protocol = server.path.empty() ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET;
  const unsigned local_files = 0;
  mysql_options(handle(), MYSQL_OPT_NONBLOCK, &stack_size);
  mysql_options(handle(), MYSQL_OPT_PROTOCOL, &protocol);
  mysql_options(handle(), MYSQL_OPT_LOCAL_INFILE, &local_files);
  mysql_options(handle(), MYSQL_SET_CHARSET_NAME, "utf8mb4");
  const auto given = [](const std::string& text) { return text.empty() ? nullptr : text.c_str(); };
  const bool may_secure = server.path.empty() && backend.tls.mode != config::Tls::Mode::disable;
  if (may_secure) start_login_with_tls(handle(), backend.tls);

  const auto deadline = Clock::now() + backend.connect_timeout;
  const std::string user = backend.user.get();
  const std::string password = backend.password.get();
  MYSQL* connected = nullptr;
  int status = mysql_real_connect_start(&connected, handle(), given(server.host), user.c_str(), password.c_str(),
                                        given(database), server.port, given(server.path), 0);
  while (status != 0) status = mysql_real_connect_cont(&connected, handle(), wait(status, deadline));
  if (connected != nullptr) return;
  if (may_secure && lacked_tls(handle(), backend.tls))
    throw Failure(Failure::Kind::unreachable, "the server does not offer TLS");
  if (kind_of(mysql_errno(handle())) == Failure::Kind::login) backend.password.report_refusal();
  fail();
}

Rows Connection::query(const std::string& sql) {
  destination_.check();
  const auto deadline = Clock::now() + timeout_;
  const std::string text = std::string(monitor_mark) + sql;
  ++monitor_statements;
  int error = 0;
  int status = mysql_real_query_start(&error, handle(), text.data(), text.size());
  while (status != 0) status = mysql_real_query_cont(&error, handle(), wait(status, deadline));
  if (error != 0) fail();

  MYSQL_RES* stored = nullptr;
  status = mysql_store_result_start(&stored, handle());
  while (status != 0) status = mysql_store_result_cont(&stored, handle(), wait(status, deadline));
  const std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)> result(stored, &mysql_free_result);
  if (mysql_errno(handle()) != 0) fail();
  return result ? rows_of(result.get()) : Rows();
}

bool Connection::was_cut_short() {
  return mysql_warning_count(handle()) > 0 && std::ranges::any_of(query("SHOW WARNINGS"), [](const Row& warning) {
           const auto code = warning.number(1);
           return code == ER_LOCK_WAIT_TIMEOUT || code == ER_LOCK_DEADLOCK || code == ER_WARN_I_S_SKIPPED_TABLE;
         });
}

bool Connection::is_mariadb() const { return mariadb_connection(handle()) != 0; }

Rows Connection::binary_log_status() {
  constexpr unsigned long first_with_new_name = 80200;
  const bool has_new_name = !is_mariadb() && mysql_get_server_version(handle()) >= first_with_new_name;
  return query(has_new_name ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS");
}

int Connection::wait(int status, Clock::time_point deadline) {
  const int events = ((status & MYSQL_WAIT_READ) != 0 ? POLLIN : 0) | ((status & MYSQL_WAIT_WRITE) != 0 ? POLLOUT : 0);
  try {
    const int ready =
        wait_for_socket(static_cast<int>(mysql_get_socket(handle())), events, deadline, stop_, destination_);
    return ((ready & POLLIN) != 0 ? MYSQL_WAIT_READ : 0) | ((ready & POLLOUT) != 0 ? MYSQL_WAIT_WRITE : 0);
  } catch (const Failure&) {
    return MYSQL_WAIT_TIMEOUT;  // The suspended call has to run to its end, to free what it holds.
  }
}

void Connection::fail() const { throw Failure(kind_of(mysql_errno(handle())), mysql_error(handle())); }

}  // namespace cistern::catalog::mysql
