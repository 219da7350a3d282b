#include "catalog/postgres/connection.hpp"

#include <libpq-fe.h>
#include <poll.h>

#include <array>
#include <filesystem>
#include <new>
#include <utility>

#include "catalog/failure.hpp"
#include "catalog/names.hpp"
#include "catalog/statement_count.hpp"
#include "net/tune.hpp"

namespace cistern::catalog::postgres {
namespace {

using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

constexpr const char* pooler_cure =
    "the URL leads to a connection pooler, behind which Cistern cannot follow sessions. Name the database's own host "
    "and port, and pool with --pool-size or in front of Cistern";

// libpq takes a socket as its directory, and makes its name from the port.
std::pair<std::string, std::string> host_and_port(const config::Address& address) {
  const std::string port = address.port == 0 ? "" : std::to_string(address.port);
  if (address.path.empty()) return {address.host, port};
  const std::filesystem::path path(address.path);
  return {path.parent_path().string(), port};
}

// libpq gives a refused login's SQLSTATE only as part of the text.
Failure refusal(std::string text, bool needs_password, const std::string& grant) {
  using enum Failure::Kind;
  text = text.substr(0, text.find('\n'));
  if (text.find("unsupported startup parameter") != std::string::npos) return {pooler, pooler_cure};
  if (text.find(" 42501: ") != std::string::npos) return {closed_database, text + ". Run: " + grant};
  for (const auto& [code, kind] : {std::pair{" 3D000: ", missing_database}, std::pair{" 55000: ", closed_database},
                                   std::pair{" 28000: ", login}, std::pair{" 28P01: ", login}}) {
    if (text.find(code) != std::string::npos) return {kind, text};
  }
  return {needs_password ? login : unreachable, text};
}

Failure::Kind kind_named(const std::string& sql_state) {
  if (sql_state == "42501") return Failure::Kind::denied;
  return sql_state == "55P03" ? Failure::Kind::lock_timeout : Failure::Kind::statement;
}

std::string error_field(const PGresult* result, int field) {
  const char* text = PQresultErrorField(result, field);
  return text == nullptr ? "" : text;
}

Rows rows_of(const PGresult* result) {
  Rows rows;
  for (int row = 0; row < PQntuples(result); ++row) {
    std::vector<std::optional<std::string>> fields(static_cast<std::size_t>(PQnfields(result)));
    for (int column = 0; auto& field : fields) {
      if (PQgetisnull(result, row, column) == 0) field = PQgetvalue(result, row, column);
      ++column;
    }
    rows.emplace_back(std::move(fields));
  }
  return rows;
}

}  // namespace

Connection::Connection(const config::Backend& backend, const std::string& database, std::stop_token stop,
                       const char* replication)
    : handle_(nullptr, &PQfinish), stop_(std::move(stop)), destination_(backend) {
  constexpr std::array tls_modes{"disable", "prefer", "require", "verify-ca", "verify-full"};
  const auto [host, port] = host_and_port(destination_.address());
  const config::Tls& tls = backend.tls;
  const std::string authority = authority_file(tls);
  const std::string user = backend.user.get();
  const std::string password = backend.password.get();
  const std::string options = backend.startup_options + " -c lock_timeout=1s";
  const std::array<const char*, 15> keys{"host",
                                         "port",
                                         "user",
                                         "password",
                                         "dbname",
                                         "replication",
                                         "client_encoding",
                                         "application_name",
                                         "sslmode",
                                         "sslrootcert",
                                         "sslcert",
                                         "sslkey",
                                         "options",
                                         "channel_binding",
                                         nullptr};
  const std::array<const char*, 15> values{host.c_str(),
                                           port.c_str(),
                                           user.c_str(),
                                           password.c_str(),
                                           database.c_str(),
                                           replication,
                                           "UTF8",
                                           "cistern monitor",
                                           tls_modes.at(static_cast<std::size_t>(tls.mode)),
                                           authority.c_str(),
                                           tls.certificate.c_str(),
                                           (tls.key.empty() ? tls.certificate : tls.key).c_str(),
                                           options.c_str(),
                                           backend.needs_channel_binding ? "require" : "prefer",
                                           nullptr};
  // A client chooses `database`, so it must never be expanded as a connection string.
  handle_.reset(PQconnectStartParams(keys.data(), values.data(), 0));
  if (!handle_) throw std::bad_alloc();
  PQsetErrorVerbosity(handle(), PQERRORS_VERBOSE);
  PQsetNoticeProcessor(handle(), [](void*, const char*) {}, nullptr);
  finish_connecting(backend, "GRANT CONNECT ON DATABASE " + enclosed(database, '"') + " TO " + enclosed(user, '"'));
  net::tune(PQsocket(handle()));
  PQsetErrorVerbosity(handle(), PQERRORS_TERSE);
  PQsetnonblocking(handle(), 1);
  refuse_pooler();
  // Such a database takes any bytes, and fails a query that would give invalid UTF-8.
  const char* const encoding = PQparameterStatus(handle(), "server_encoding");
  if (encoding != nullptr && std::string_view(encoding) == "SQL_ASCII") query("SET client_encoding = SQL_ASCII");
  // Whatever the role's or the database's defaults, text must come out the same and be lexed the same.
  query(
      "SET search_path = pg_catalog; SET statement_timeout = '30s'; SET jit = off;"
      "SET max_parallel_workers_per_gather = 0; SET standard_conforming_strings = on; SET quote_all_identifiers = off;"
      "SET TimeZone = UTC; SET DateStyle = ISO; SET default_transaction_isolation = 'repeatable read'");
}

// A proxy that gives each client a server connection of its own passes the startup options on. A pooler cannot.
void Connection::refuse_pooler() {
  has_real_id_ = query("SELECT pg_catalog.pg_backend_pid()").at(0).text(0) == std::to_string(PQbackendPID(handle()));
  if (!has_real_id_ &&
      query("SELECT 1 FROM pg_catalog.pg_settings WHERE name = 'lock_timeout' AND source = 'client'").empty())
    throw Failure(Failure::Kind::pooler, pooler_cure);
}

void Connection::finish_connecting(const config::Backend& backend, const std::string& grant) {
  const auto deadline = Clock::now() + backend.connect_timeout;
  auto state = PQstatus(handle()) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
  while (state != PGRES_POLLING_OK) {
    if (state == PGRES_POLLING_FAILED) {
      const Failure failure = refusal(PQerrorMessage(handle()), PQconnectionNeedsPassword(handle()) != 0, grant);
      if (failure.kind() == Failure::Kind::login) backend.password.report_refusal();
      throw Failure(failure);
    }
    wait_for_socket(PQsocket(handle()), state == PGRES_POLLING_READING ? POLLIN : POLLOUT, deadline, stop_,
                    destination_);
    state = PQconnectPoll(handle());
  }
}

Rows Connection::query(const std::string& sql) { return collect(PQsendQuery(handle(), sql.c_str())); }

Rows Connection::query(const char* sql, const std::string& parameter) {
  const char* value = parameter.c_str();
  return collect(PQsendQueryParams(handle(), sql, 1, nullptr, &value, nullptr, nullptr, 0));
}

Rows Connection::query_prepared(const std::string& name, const char* sql, const std::optional<std::string>& parameter) {
  if (!prepared_.contains(name)) {
    collect(PQsendPrepare(handle(), name.c_str(), sql, 0, nullptr));
    prepared_.insert(name);
  }
  const char* value = parameter ? parameter->c_str() : nullptr;
  return collect(PQsendQueryPrepared(handle(), name.c_str(), parameter ? 1 : 0, &value, nullptr, nullptr, 0));
}

int Connection::server_version() const { return PQserverVersion(handle()); }

Rows Connection::collect(int sent) {
  ++monitor_statements;
  destination_.check();
  if (sent == 0) fail();
  const auto deadline = Clock::now() + timeout_;
  Rows rows;
  Result error(nullptr, &PQclear);
  while (true) {
    await_result(deadline);
    Result result(PQgetResult(handle()), &PQclear);
    if (!result) break;
    if (PQresultStatus(result.get()) == PGRES_TUPLES_OK) rows = rows_of(result.get());
    if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) error = std::move(result);
  }
  if (PQstatus(handle()) != CONNECTION_OK) fail();
  if (!error) return rows;
  throw Failure(kind_named(error_field(error.get(), PG_DIAG_SQLSTATE)),
                error_field(error.get(), PG_DIAG_MESSAGE_PRIMARY));
}

void Connection::await_result(Clock::time_point deadline) {
  while (PQisBusy(handle()) != 0) {
    const int unsent = PQflush(handle());
    if (unsent < 0) fail();
    wait_for_socket(PQsocket(handle()), unsent == 0 ? POLLIN : POLLIN | POLLOUT, deadline, stop_, destination_);
    if (PQconsumeInput(handle()) == 0) fail();
  }
}

void Connection::fail() const {
  const std::string text = PQerrorMessage(handle());
  throw Failure(Failure::Kind::unreachable, text.substr(0, text.find('\n')));
}

}  // namespace cistern::catalog::postgres
