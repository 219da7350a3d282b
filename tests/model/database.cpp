#include "tests/model/database.hpp"

#include <algorithm>
#include <utility>

#include "protocol/bytes.hpp"
#include "protocol/crypto.hpp"

namespace cistern::model {
namespace {

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// What follows `start`, up to the next `end`.
std::string between(const std::string& text, std::string_view start, char end) {
  const std::size_t from = text.find(start) + start.size();
  return text.substr(from, text.find(end, from) - from);
}

std::string from_hex(const std::string& hex) {
  std::string text;
  for (std::size_t at = 0; at < hex.size(); at += 2)
    text += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  return text;
}

Result one_row(Result::Row row) { return {std::vector<Result::Row>{std::move(row)}}; }

}  // namespace

std::size_t Database::runs(std::string_view fragment) const {
  return std::ranges::count_if(log, [&](const std::string& sql) { return has(sql, fragment); });
}

Result SqlSession::run(std::string sql, const std::string& parameter) {
  if (!parameter.empty()) sql.replace(sql.rfind(' ') + 1, std::string::npos, parameter);
  database_.log.push_back(sql);
  const bool ends = sql == "COMMIT" || sql == "ROLLBACK";
  if (transaction == Transaction::failed && !ends) return {.failed = true};
  if (std::optional<Result> result = run_own_query(sql)) return *result;
  if (std::exchange(fails_next, false) || has(sql, "mistake")) {
    if (ends) transaction = Transaction::none;
    if (ends) written_.clear();
    fail();
    return {.failed = true};
  }
  if (std::optional<Result> result = run_setting(sql)) return *result;
  return run_statement(sql);
}

void SqlSession::fail() {
  has_warning_ = true;
  if (database_.engine == Engine::mysql) return;
  written_.clear();
  if (transaction == Transaction::open) transaction = Transaction::failed;
}

void SqlSession::autocommit() {
  if (transaction == Transaction::none) commit();
}

void SqlSession::reset() {
  transaction = Transaction::none;
  autocommits = true;
  written_.clear();
  zone_ = "UTC";
  last_id_ = 0;
  has_warning_ = false;
}

namespace {

Result::Row probed_state(const Database& database, const std::string& zone) {
  const char* const isolation = database.repeatable_read ? "REPEATABLE-READ" : "read committed";
  Result::Row row{isolation, "60000", "0", "0", "", "", "0", "shop", "shop", "UTF8"};
  row.insert(row.end(), {database.engine == Engine::postgres ? "on" : "", zone});
  row.resize(40, "default");
  return row;
}

}  // namespace

std::optional<Result> SqlSession::run_own_query(const std::string& sql) {
  if (has(sql, "default_transaction_isolation") || has(sql, "@@wait_timeout * 1000"))
    return one_row(probed_state(database_, zone_));
  if (has(sql, "@@GLOBAL.init_connect")) return one_row({"0", "1", "1", "0"});
  if (has(sql, "@@max_connect_errors")) return one_row({"100"});
  if (has(sql, "NOT EXISTS (SELECT FROM"))
    return one_row(Result::Row(5, database_.holds_objects ? std::string(1, '\0') : "\1"));
  if (has(sql, "pg_event_trigger")) return Result{std::vector<Result::Row>()};
  if (has(sql, "string_agg(name")) return one_row({zone_ == "UTC" ? "" : "TimeZone x" + protocol::to_hex(zone_)});
  if (has(sql, "CONCAT(_binary '='")) {
    Result::Row row{"=shop"};
    if (has(sql, "@@SESSION.autocommit")) row.emplace_back(autocommits ? "=1" : "=0");
    if (has(sql, "@@SESSION.time_zone")) row.push_back('=' + zone_);
    return one_row(row);
  }
  if (has(sql, "txid_current_if_assigned")) {
    std::string bytes;
    if (!written_.empty()) protocol::put_big_endian(bytes, database_.commits + 1, 8);
    return one_row({bytes});
  }
  if (has(sql, "LAST_INSERT_ID(0)")) return one_row({std::to_string(std::exchange(last_id_, 0)), "0", ""});
  if (sql.starts_with("DO IF(LAST_INSERT_ID()")) {
    if (last_id_ == 0) last_id_ = std::stoull(between(sql, "0, LAST_INSERT_ID(", ')'));
    return Result();
  }
  if (sql.find(" 1 FROM (SELECT 1) t") == std::string_view::npos) return std::nullopt;
  has_warning_ = false;
  found_rows_ = sql.ends_with("LIMIT 0") ? 0 : std::stoull(sql.substr(sql.rfind(' '))) + 1;
  return one_row({"1"});
}

std::optional<Result> SqlSession::run_setting(const std::string& sql) {
  if (sql.starts_with("RESET ALL") || sql == "DISCARD ALL") zone_ = "UTC";
  if (has(sql, "set_config('TimeZone'")) zone_ = from_hex(between(sql, "decode('", '\''));
  if (has(sql, "@@SESSION.time_zone = ")) zone_ = from_hex(between(sql, "time_zone = _utf8mb4 X'", '\''));
  if (sql.starts_with("SET time_zone") || sql.starts_with("SET TimeZone")) zone_ = between(sql, "'", '\'');
  if (has(sql, "autocommit = ")) autocommits = has(sql, "autocommit = 1");
  if (sql == "SHOW TimeZone" || sql == "SELECT @@time_zone") return one_row({zone_});
  if (sql == "SELECT LAST_INSERT_ID()") return one_row({std::to_string(last_id_)});
  if (has(sql, "FOUND_ROWS()")) return one_row({std::to_string(std::exchange(found_rows_, 1))});
  if (sql == "SHOW WARNINGS")
    return has_warning_ ? one_row({"Warning", "1", "a warning"}) : Result{std::vector<Result::Row>()};
  return std::nullopt;
}

Result SqlSession::run_statement(const std::string& sql) {
  if (sql == "BEGIN" || sql.starts_with("START TRANSACTION")) {
    transaction = Transaction::open;
    snapshot_ = has(sql, "SNAPSHOT") ? std::optional(database_.rows) : std::nullopt;
  } else if (sql == "COMMIT" || sql == "ROLLBACK") {
    if (sql == "ROLLBACK") written_.clear();
    transaction = Transaction::none;
    commit();
  }
  if (!has(sql, " item") && !has(sql, "`item`")) return gives_rows(sql) ? one_row({"1"}) : Result();
  if (!autocommits) transaction = Transaction::open;
  has_warning_ = has(sql, "doubtful");
  Result result = gives_rows(sql) ? read(sql) : Result();
  result.warnings = has_warning_ ? 1 : 0;
  if (sql.starts_with("UPDATE")) written_.insert(sql.back() - '0');
  result.affected = sql.starts_with("UPDATE") || sql.starts_with("INSERT") ? 1 : 0;
  if (sql.starts_with("INSERT")) result.insert_id = last_id_ = ++database_.last_id;
  if (sql.starts_with("COPY") || sql.starts_with("LOAD")) written_ = {0, 1, 2};
  return result;
}

Result SqlSession::read(const std::string& sql) {
  if (!snapshot_ || !database_.repeatable_read || transaction != Transaction::open) snapshot_ = database_.rows;
  std::vector<Result::Row> rows;
  for (int row = 0; row < row_count; ++row) {
    if (has(sql, "WHERE id") && sql.back() - '0' != row) continue;
    rows.push_back({std::to_string(written_.contains(row) ? uncommitted : snapshot_->at(row))});
    // So that a result from another zone's entry shows.
    if (zone_ != "UTC") rows.back()[0] += ' ' + zone_;
  }
  found_rows_ = rows.size();
  return {rows};
}

void SqlSession::commit() {
  snapshot_.reset();
  if (written_.empty()) return;
  ++database_.commits;
  for (const int row : std::exchange(written_, {})) committed[row] = ++database_.rows.at(row);
  database_.history.push_back(database_.rows);
}

}  // namespace cistern::model
