#include "catalog/mysql/change_detector.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <utility>

#include "catalog/activity.hpp"
#include "catalog/failure.hpp"
#include "catalog/names.hpp"

namespace cistern::catalog::mysql {
namespace {

using namespace std::string_view_literals;

// The counters, by how their names begin after `Com_`, of statements that redefine nothing. What a routine or a
// prepared statement runs is counted by itself.
constexpr std::array harmless_counters{"admin_commands"sv,
                                       "analyze"sv,
                                       "begin"sv,
                                       "call_procedure"sv,
                                       "change_db"sv,
                                       "check"sv,
                                       "commit"sv,
                                       "compound_sql"sv,
                                       "create_temporary"sv,
                                       "dealloc_sql"sv,
                                       "delete"sv,
                                       "do"sv,
                                       "drop_temporary"sv,
                                       "empty_query"sv,
                                       "execute_"sv,
                                       "explain"sv,
                                       "get_diagnostics"sv,
                                       "ha_"sv,
                                       "insert"sv,
                                       "kill"sv,
                                       "load"sv,
                                       "lock_"sv,
                                       "prepare_sql"sv,
                                       "release_savepoint"sv,
                                       "replace"sv,
                                       "resignal"sv,
                                       "rollback"sv,
                                       "savepoint"sv,
                                       "select"sv,
                                       "set_option"sv,
                                       "set_role"sv,
                                       "show_"sv,
                                       "signal"sv,
                                       "stmt_"sv,
                                       "unlock_"sv,
                                       "update"sv,
                                       "xa_"sv};

constexpr std::string_view user_databases = " NOT IN ('mysql', 'sys', 'performance_schema', 'information_schema')";

std::uint64_t read_counts(Connection& connection) {
  std::uint64_t sum = 1;
  // The monitor's sql_mode has no backslash escapes, and MySQL 8 applies that to LIKE as well.
  const Rows counters = connection.query("SHOW GLOBAL STATUS LIKE 'Com%'");
  if (counters.empty()) throw Failure(Failure::Kind::statement, "the server shows no statement counters");
  for (const Row& row : counters) {
    if (!row.text(0).starts_with("Com_")) continue;
    const std::string kind = row.text(0).substr("Com_"sv.size());
    if (std::ranges::none_of(harmless_counters, [&](std::string_view start) { return kind.starts_with(start); }))
      sum += row.hash();
  }
  return sum;
}

bool runs_ddl(Connection& connection) {
  const Rows running = connection.query(
      "SELECT LEFT(INFO, 4096) FROM information_schema.PROCESSLIST WHERE INFO IS NOT NULL AND ID <> CONNECTION_ID()");
  return std::ranges::any_of(running, [](const Row& row) { return may_be_ddl(row.text(0)); });
}

// Undoes `@002d` for `-`. Nothing for a name beyond ASCII.
std::optional<std::string> decode_file_name(std::string_view encoded) {
  constexpr std::size_t escape_size = 5;
  std::string name;
  while (!encoded.empty()) {
    const std::string_view piece = encoded.substr(0, encoded.front() == '@' ? escape_size : 1);
    unsigned code = static_cast<unsigned char>(piece.front());
    if (piece.front() == '@' &&
        (!piece.starts_with("@00") || std::from_chars(piece.begin() + 1, piece.end(), code, 16).ptr != piece.end()))
      return std::nullopt;
    if (code > 127) return std::nullopt;
    name += static_cast<char>(code);
    encoded.remove_prefix(piece.size());
  }
  return folded(name);
}

}  // namespace

bool ChangeDetector::saw_ddl(Connection& connection) {
  const std::uint64_t counts = read_counts(connection);
  const bool moved = std::exchange(counts_, counts) != counts || ddl_is_running_;
  if (moved) ddl_is_running_ = runs_ddl(connection);
  // An Aurora replica gets its changes from storage, and counts none.
  return moved || connection.query("SELECT @@innodb_read_only").at(0).flag(0);
}

std::set<Name> ChangeDetector::suspects(Connection& connection) {
  std::map<Name, Version> fresh;
  bool cut_short = false;
  const auto scan = [&](const std::string& query) {
    for (const Row& row : connection.query(query + std::string(user_databases))) {
      Version& version = fresh.try_emplace({row.text(0), row.text(1)}, Version{0, true}).first->second;
      version.hash += row.hash(3);
      version.settled = version.settled && !row.flag(2);
    }
    cut_short = connection.was_cut_short() || cut_short;
  };
  // Every ALTER sets the time.
  scan(
      "SELECT TABLE_SCHEMA, TABLE_NAME, CREATE_TIME > NOW() - INTERVAL 3 SECOND, TABLE_TYPE, ENGINE, CREATE_TIME "
      "FROM information_schema.TABLES WHERE TABLE_SCHEMA");
  scan(
      "SELECT TABLE_SCHEMA, TABLE_NAME, 0, VIEW_DEFINITION, DEFINER, SECURITY_TYPE, COLLATION_CONNECTION "
      "FROM information_schema.VIEWS WHERE TABLE_SCHEMA");
  scan(
      "SELECT EVENT_OBJECT_SCHEMA, EVENT_OBJECT_TABLE, 0, TRIGGER_NAME, EVENT_MANIPULATION, ACTION_TIMING, "
      "ACTION_STATEMENT, SQL_MODE, CREATED FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA");
  // A locked table may be missing from these lists, so the next poll must look again.
  if (cut_short) forget_counts();

  std::set<Name> suspects;
  for (auto& [name, version] : fresh) {
    const auto old = versions_.find(name);
    const bool changed = old != versions_.end() && old->second.hash != version.hash;
    if (old != versions_.end() && !changed && old->second.settled) continue;
    suspects.insert(name);
    version.settled = version.settled && !changed && !ddl_is_running_;
  }
  versions_ = std::move(fresh);
  return suspects;
}

StorageIds::StorageIds(Connection& connection) {
  const std::string table = connection.is_mariadb() ? "INNODB_SYS_TABLES" : "INNODB_TABLES";
  try {
    for (const Row& row : connection.query("SELECT NAME, TABLE_ID FROM information_schema." + table))
      add(row.text(0), row.number(1));
  } catch (const Failure& failure) {
    // Without PROCESS nothing is cached, and the check of the process list says so.
    if (failure.kind() != Failure::Kind::denied) throw;
  }
}

void StorageIds::add(std::string_view name, std::uint64_t id) {
  const std::size_t slash = name.find('/');
  if (slash == std::string_view::npos) return;
  const std::string_view table = name.substr(slash + 1);
  // A table that ALTER is building has a name that starts with `#`.
  if (table.starts_with('#')) return;
  const std::optional<std::string> database = decode_file_name(name.substr(0, slash));
  const std::optional<std::string> bare = decode_file_name(table.substr(0, table.find('#')));
  (database && bare ? ids_[{*database, *bare}] : not_ascii_) += protocol::hash(name, id);
}

std::uint64_t StorageIds::of(const Name& table) const {
  const auto found = ids_.find({folded(table.schema), folded(table.name)});
  if (found != ids_.end()) return found->second;
  return std::ranges::any_of(table.schema + table.name, [](unsigned char c) { return c > 127; }) ? not_ascii_ : 0;
}

}  // namespace cistern::catalog::mysql
