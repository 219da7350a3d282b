// The query by which a session reads its state back from the server, and what the answer means.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/plan.hpp"

namespace cistern::policy {

enum class Flavour : std::uint8_t { postgres, mariadb, mysql };

inline Engine engine_of(Flavour flavour) { return flavour == Flavour::postgres ? Engine::postgres : Engine::mysql; }

struct Reading {
  sql::Syntax syntax;
  std::string database;
  std::vector<std::string> search_path;
  std::vector<std::string> temporary_tables;  // MySQL cannot list them.
  sql::Isolation isolation = sql::Isolation::serializable;
  bool cacheable = true;                     // False under a setting that makes plain reads depend on the past.
  std::chrono::milliseconds idle_timeout{};  // Zero for none.
  std::chrono::milliseconds statement_timeout{};
  std::string meaning;                // The settings by which the server reads a statement when it prepares it.
  std::string results;                // Every setting that a result depends on, `meaning` included.
  std::string server;                 // Its identity, as in catalog/server_identity.hpp.
  std::vector<std::string> settings;  // The values of those asked for by name.
};

// Whether `probe_query` can ask for this setting.
bool is_plain_setting_name(std::string_view name);

// It gives one row. On PostgreSQL, ask for binary results.
std::string probe_query(Flavour flavour, std::span<const std::string> settings);
std::optional<Reading> read_probe(Flavour flavour, std::size_t setting_count, std::span<const std::string> row);

// The parts of `Reading::meaning` on MySQL.
struct MysqlMeaning {
  std::string database;
  std::string character_set;
  std::string sql_mode;
  std::string collation;
};
MysqlMeaning read_mysql_meaning(std::string_view meaning);

// Takes either server's name for a character set.
sql::Encoding encoding_named(std::string_view name);

}  // namespace cistern::policy
