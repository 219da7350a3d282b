// One console connection's SQLite database. It holds a table's rows only while a statement uses them.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <set>
#include <span>
#include <string>

#include "admin/registry.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace cistern::admin {

// As CREATE TABLE.
std::string definition(const Table& table);
// SQL's LIKE, with a backslash for its escape.
bool is_like(const std::string& text, const std::string& pattern);

class Database {
 public:
  // A compiled statement, and the tables that it uses.
  struct Query {
    std::shared_ptr<sqlite3_stmt> statement;
    std::set<const Table*> used;
    const Table* written = nullptr;

    [[nodiscard]] std::size_t parameter_count() const;
  };

  // A running statement stops once `closing` is set.
  Database(const CommandRegistry& registry, std::string user, const std::atomic<bool>& closing);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  // Each throws `Mistake`.
  Query compile(const std::string& sql);
  Result run(const Query& query, std::span<const Cell> parameters, Draft& draft);
  // An expression's type is that of its values, so this runs a query that changes nothing.
  Columns describe(const Query& query, std::span<const Cell> parameters, Draft draft);

 private:
  int authorise(int action, std::string_view first, std::string_view second);
  std::shared_ptr<sqlite3_stmt> prepare(const std::string& sql);
  Rows step(sqlite3_stmt* statement, std::span<const Cell> parameters);
  Rows execute(const std::string& sql) { return step(prepare(sql).get(), {}); }
  void load(const Table& table, const Draft& draft);
  void add_constant(const char* function, std::string value);
  [[noreturn]] void fail() const;

  const CommandRegistry& registry_;
  const std::atomic<bool>& closing_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::time_point::max();
  Query* compiling_ = nullptr;  // Null for the console's own statements.
  std::string denial_;
};

}  // namespace cistern::admin
