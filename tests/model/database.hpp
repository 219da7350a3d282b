// A model of a database with one table, `item (id PRIMARY KEY, qty)`, apart from its protocol.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "protocol/engine.hpp"

namespace cistern::model {

inline constexpr int row_count = 3;
// What a transaction reads of a row that it has written.
inline constexpr int uncommitted = -1;
inline constexpr const char* password = "secret";

inline std::string read_row(int id) { return "SELECT qty FROM item WHERE id = " + std::to_string(id); }
inline std::string write_row(int id) { return "UPDATE item SET qty = qty + 1 WHERE id = " + std::to_string(id); }
inline constexpr const char* read_all = "SELECT qty FROM item ORDER BY id";

struct Database {
  // How many of the statements that it has run had this in their text.
  [[nodiscard]] std::size_t runs(std::string_view fragment) const;

  Engine engine = Engine::postgres;
  bool is_mariadb = false;
  bool repeatable_read = false;       // MySQL.
  std::array<int, row_count> rows{};  // Each commit adds one to the rows that it wrote.
  std::vector<std::array<int, row_count>> history{rows};
  std::vector<std::string> log;
  std::uint32_t connections = 0;
  std::uint64_t commits = 0;
  std::uint64_t last_id = 100;
  bool holds_objects = true;  // What PostgreSQL says when it is asked whether a pin is still needed.
};

struct Result {
  using Row = std::vector<std::string>;

  std::optional<std::vector<Row>> rows;  // Absent for a statement that gives none.
  bool failed = false;
  std::uint64_t affected = 0;
  std::uint64_t insert_id = 0;
  std::uint16_t warnings = 0;
};

// One connection's state. It knows the statements that the tests and Cistern itself send, and accepts all others.
class SqlSession {
 public:
  enum class Transaction : std::uint8_t { none, open, failed };

  explicit SqlSession(Database& database) : id(++database.connections), database_(database) {}

  [[nodiscard]] static bool gives_rows(std::string_view sql) {
    return sql.starts_with("SELECT") || sql.starts_with("SHOW");
  }
  // A parameter's value takes the place of the text's last word.
  Result run(std::string sql, const std::string& parameter = {});
  void fail();
  // Where the server would commit an implicit transaction.
  void autocommit();
  void reset();

  const std::uint32_t id;
  Transaction transaction = Transaction::none;
  bool autocommits = true;
  bool fails_next = false;       // The next statement that the client itself could have sent.
  std::map<int, int> committed;  // The rows that it has committed, with their new values.

 private:
  std::optional<Result> run_own_query(const std::string& sql);
  std::optional<Result> run_setting(const std::string& sql);
  Result run_statement(const std::string& sql);
  Result read(const std::string& sql);
  void commit();

  Database& database_;
  std::set<int> written_;
  std::optional<std::array<int, row_count>> snapshot_;
  std::string zone_ = "UTC";
  std::uint64_t last_id_ = 0;
  std::uint64_t found_rows_ = 0;
  bool has_warning_ = false;
};

}  // namespace cistern::model
