#include "admin/database.hpp"

#include <sqlite3.h>

#include <algorithm>
#include <boost/algorithm/string/join.hpp>

namespace cistern::admin {
namespace {

using Kind = Refusal::Kind;

constexpr std::chrono::seconds time_limit{5};
constexpr int max_value_bytes = 1 << 20;
constexpr int max_pattern_bytes = 1024;
constexpr std::size_t max_result_bytes = std::size_t{64} << 20U;
constexpr std::int64_t max_heap_bytes = std::int64_t{256} << 20U;  // For all consoles together.
constexpr int steps_between_checks = 100;
constexpr std::array<std::string_view, 4> declared_types{"TEXT", "INTEGER", "REAL", "BOOLEAN"};

std::string_view view(const char* text) { return text == nullptr ? std::string_view() : text; }

void bind(sqlite3_stmt* statement, int position, const Cell& cell) {
  if (const auto* const integer = std::get_if<std::int64_t>(&cell)) {
    sqlite3_bind_int64(statement, position, *integer);
  } else if (const auto* const real = std::get_if<double>(&cell)) {
    sqlite3_bind_double(statement, position, *real);
  } else if (const auto* const text = std::get_if<std::string>(&cell)) {
    sqlite3_bind_text64(statement, position, text->data(), text->size(), SQLITE_STATIC, SQLITE_UTF8);
  } else {
    sqlite3_bind_null(statement, position);
  }
}

Cell read_cell(sqlite3_stmt* statement, int column) {
  switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL: return {};
    case SQLITE_INTEGER: return number(sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT: return sqlite3_column_double(statement, column);
    default: break;
  }
  const auto* const bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
  return std::string(bytes, bytes + sqlite3_column_bytes(statement, column));
}

Type type_of_values(const Rows& rows, std::size_t column) {
  const auto has = [&]<typename Value>(const Value&) {
    return std::ranges::any_of(rows, [&](const Row& row) { return std::holds_alternative<Value>(row[column]); });
  };
  if (has(std::string())) return Type::text;
  if (has(0.0)) return Type::real;
  return has(std::int64_t{}) ? Type::integer : Type::text;
}

Columns result_columns(sqlite3_stmt* statement, const Rows& rows) {
  Columns columns;
  for (int index = 0; index < sqlite3_column_count(statement); ++index) {
    const auto* const declared = std::ranges::find(declared_types, view(sqlite3_column_decltype(statement, index)));
    const auto type = static_cast<Type>(declared - declared_types.begin());
    // A UNION may bring values of another type.
    const bool holds = declared != declared_types.end() &&
                       std::ranges::all_of(rows, [&](const Row& row) { return convert(row[index], type).has_value(); });
    columns.push_back(
        {std::string(view(sqlite3_column_name(statement, index))), holds ? type : type_of_values(rows, index)});
  }
  return columns;
}

}  // namespace

std::string definition(const Table& table) {
  std::vector<std::string> columns;
  for (const Column& column : table.columns) {
    columns.push_back('"' + column.name + "\" " +
                      std::string(declared_types.at(static_cast<std::size_t>(column.type))) +
                      (column.name.ends_with("digest") ? " COLLATE NOCASE " : " ") + column.constraint);
  }
  return "CREATE TABLE " + table.name + " (" + boost::join(columns, ", ") + ")";
}

bool is_like(const std::string& text, const std::string& pattern) {
  if (pattern.size() > max_pattern_bytes) throw Refusal(Kind::limit, "a pattern has at most 1,024 bytes");
  return sqlite3_strlike(pattern.c_str(), text.c_str(), '\\') == 0;
}

std::size_t Database::Query::parameter_count() const { return sqlite3_bind_parameter_count(statement.get()); }

Database::Database(const CommandRegistry& registry, std::string user, const std::atomic<bool>& closing)
    : registry_(registry), closing_(closing), handle_(nullptr, sqlite3_close) {
  sqlite3_hard_heap_limit64(max_heap_bytes);
  sqlite3* handle = nullptr;
  const int status = sqlite3_open(":memory:", &handle);
  handle_.reset(handle);
  if (status != SQLITE_OK) fail();
  sqlite3_limit(handle, SQLITE_LIMIT_ATTACHED, 0);
  sqlite3_limit(handle, SQLITE_LIMIT_LENGTH, max_value_bytes);
  sqlite3_limit(handle, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, max_pattern_bytes);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  execute("PRAGMA temp_store = MEMORY");
  execute("PRAGMA auto_vacuum = FULL");
  for (const Table& table : registry.tables) execute(definition(table));

  // Clients ask for these as they connect.
  add_constant("version", "Cistern " CISTERN_VERSION);
  add_constant("user", std::move(user));
  for (const char* function : {"database", "current_database", "current_schema"}) add_constant(function, "main");
  add_constant("pg_advisory_unlock_all", {});

  sqlite3_set_authorizer(
      handle,
      [](void* self, int action, const char* first, const char* second, const char*, const char*) {
        return static_cast<Database*>(self)->authorise(action, view(first), view(second));
      },
      this);
  sqlite3_progress_handler(
      handle, steps_between_checks,
      [](void* self) {
        const Database& database = *static_cast<Database*>(self);
        return database.closing_ || std::chrono::steady_clock::now() > database.deadline_ ? 1 : 0;
      },
      this);
}

void Database::add_constant(const char* function, std::string value) {
  sqlite3_create_function_v2(
      handle_.get(), function, 0, SQLITE_UTF8, new std::string(std::move(value)),
      [](sqlite3_context* context, int, sqlite3_value**) {
        sqlite3_result_text(context, static_cast<std::string*>(sqlite3_user_data(context))->c_str(), -1, SQLITE_STATIC);
      },
      nullptr, nullptr, [](void* text) { delete static_cast<std::string*>(text); });
}

int Database::authorise(int action, std::string_view first, std::string_view second) {
  if (compiling_ == nullptr || action == SQLITE_SELECT || action == SQLITE_RECURSIVE) return SQLITE_OK;
  if (action == SQLITE_FUNCTION && second != "load_extension" && second != "fts3_tokenizer") return SQLITE_OK;
  const Table* const table = registry_.find_table(first);
  const bool writes =
      table != nullptr && (action == SQLITE_INSERT || action == SQLITE_UPDATE || action == SQLITE_DELETE);
  if (action == SQLITE_READ || (writes && table->store)) {
    if (table != nullptr) compiling_->used.insert(table);
    if (writes) compiling_->written = table;
    return SQLITE_OK;
  }
  denial_ = writes ? "the table " + table->name + " can only be read"
                   : "the console only reads and writes its own tables; see SHOW HELP";
  return SQLITE_DENY;
}

Database::Query Database::compile(const std::string& sql) {
  Query query;
  denial_.clear();
  compiling_ = &query;
  sqlite3_stmt* statement = nullptr;
  const int status = sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr);
  compiling_ = nullptr;
  query.statement.reset(statement, sqlite3_finalize);
  if (!denial_.empty()) throw Refusal(Kind::denied, denial_);
  if (status != SQLITE_OK) throw Refusal(Kind::syntax, std::string(sqlite3_errmsg(handle_.get())) + "; see SHOW HELP");
  // SQLite does not ask the authoriser about VACUUM.
  if (statement == nullptr || (query.written == nullptr && sqlite3_stmt_readonly(statement) == 0) ||
      sqlite3_stmt_isexplain(statement) != 0) {
    throw Refusal(Kind::denied, "the console does not run this statement; see SHOW HELP");
  }
  return query;
}

Result Database::run(const Query& query, std::span<const Cell> parameters, Draft& draft) {
  if (parameters.size() < query.parameter_count()) throw Refusal(Kind::syntax, "a parameter has no value");
  // The rollback empties the tables again.
  const auto roll_back = [](Database* self) {
    self->deadline_ = std::chrono::steady_clock::time_point::max();
    sqlite3_exec(self->handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
  };
  const std::unique_ptr<Database, decltype(roll_back)> clean_up(this);
  execute("BEGIN");
  for (const Table* table : query.used) load(*table, draft);
  deadline_ = std::chrono::steady_clock::now() + time_limit;
  Result result{.rows = step(query.statement.get(), parameters)};
  result.columns = result_columns(query.statement.get(), result.rows);
  result.affected = query.written == nullptr ? result.rows.size() : sqlite3_changes(handle_.get());
  if (query.written != nullptr && result.affected > 0) {
    query.written->store(execute("SELECT * FROM " + query.written->name + " ORDER BY rowid"), draft);
  }
  return result;
}

Columns Database::describe(const Query& query, std::span<const Cell> parameters, Draft draft) {
  Columns declared = result_columns(query.statement.get(), {});
  const bool acts = query.written != nullptr || std::ranges::any_of(query.used, &Table::reading_resets);
  return acts ? declared : run(query, parameters, draft).columns;
}

std::shared_ptr<sqlite3_stmt> Database::prepare(const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) fail();
  return {statement, sqlite3_finalize};
}

Rows Database::step(sqlite3_stmt* statement, std::span<const Cell> parameters) {
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> reset(statement, sqlite3_reset);
  for (int position = 0; const Cell& cell : parameters) bind(statement, ++position, cell);
  Rows rows;
  std::size_t bytes = 0;
  for (int status = sqlite3_step(statement); status != SQLITE_DONE; status = sqlite3_step(statement)) {
    if (status != SQLITE_ROW) fail();
    Row& row = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
      const auto* const text = std::get_if<std::string>(&row.emplace_back(read_cell(statement, column)));
      bytes += sizeof(Cell) + (text != nullptr ? text->size() : 0);
    }
    if (bytes > max_result_bytes) throw Refusal(Kind::limit, "the result is over 64 MB; add a LIMIT");
  }
  return rows;
}

void Database::load(const Table& table, const Draft& draft) {
  const auto insert = prepare("INSERT INTO " + table.name + " VALUES (" +
                              boost::join(std::vector<std::string>(table.columns.size(), "?"), ", ") + ")");
  for (const Row& row : table.fill(draft)) step(insert.get(), row);
}

void Database::fail() const {
  switch (sqlite3_errcode(handle_.get())) {
    case SQLITE_INTERRUPT: throw Refusal(Kind::stopped, "the statement was stopped after 5 s");
    case SQLITE_NOMEM: throw Refusal(Kind::limit, "the statement needs more than the console's 256 MB");
    case SQLITE_TOOBIG: throw Refusal(Kind::limit, "a value is over 1 MB");
    default: throw Refusal(Kind::invalid, sqlite3_errmsg(handle_.get()));
  }
}

}  // namespace cistern::admin
