#include "policy/probe.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>
#include <ranges>

#include "catalog/server_identity.hpp"
#include "protocol/bytes.hpp"

namespace cistern::policy {
namespace {

using namespace std::string_view_literals;
using Names = std::span<const std::string_view>;

// Each probe gives these columns, then more settings that fix meaning, then those that only shape results, then the
// server's identity, and last the settings that were asked for by name.
enum Column : std::uint8_t {
  isolation,
  idle_timeout,
  idle_in_transaction_timeout,
  statement_timeout,
  temporary_tables,
  // From here on the columns are part of the key.
  uncacheable,
  database,
  search_path,
  encoding,
  syntax_mode,
  fixed_columns,
};

// Everything is qualified, since the search path is the client's. Names come as UTF-8, like the catalog's.
constexpr std::string_view postgres_head = R"(SELECT pg_catalog.current_setting('default_transaction_isolation'),
pg_catalog.current_setting('idle_session_timeout', true),
pg_catalog.current_setting('idle_in_transaction_session_timeout'), pg_catalog.current_setting('statement_timeout'),
CASE WHEN pg_catalog.pg_my_temp_schema() OPERATOR(pg_catalog.<>) 0::pg_catalog.oid THEN
(SELECT pg_catalog.convert_to(pg_catalog.string_agg(relname::pg_catalog.text, pg_catalog.chr(1)), 'UTF8')
FROM pg_catalog.pg_class WHERE relnamespace OPERATOR(pg_catalog.=) pg_catalog.pg_my_temp_schema()
AND relkind OPERATOR(pg_catalog.<>) 'i') END, '0', pg_catalog.convert_to(pg_catalog.current_database(), 'UTF8'),
pg_catalog.convert_to(pg_catalog.array_to_string(pg_catalog.current_schemas(false), pg_catalog.chr(1)), 'UTF8'),
pg_catalog.current_setting('client_encoding'), pg_catalog.current_setting('standard_conforming_strings'))";

constexpr std::array postgres_meaning = {
    "TimeZone"sv,    "DateStyle"sv, "IntervalStyle"sv,   "timezone_abbreviations"sv, "lc_monetary"sv,
    "array_nulls"sv, "xmloption"sv, "backslash_quote"sv, "transform_null_equals"sv};
constexpr std::array postgres_results = {"extra_float_digits"sv,
                                         "bytea_output"sv,
                                         "lc_numeric"sv,
                                         "lc_time"sv,
                                         "xmlbinary"sv,
                                         "row_security"sv,
                                         "default_text_search_config"sv,
                                         "quote_all_identifiers"sv,
                                         "gin_fuzzy_search_limit"sv,
                                         "client_min_messages"sv,
                                         "escape_string_warning"sv,
                                         "restrict_nonsystem_relation_kind"sv};

constexpr std::array mariadb_head = {"@@tx_isolation"sv, "@@wait_timeout * 1000"sv,
                                     "LEAST(IF(@@idle_transaction_timeout, @@idle_transaction_timeout, @@wait_timeout),"
                                     " IF(@@idle_readonly_transaction_timeout, @@idle_readonly_transaction_timeout,"
                                     " @@wait_timeout)) * 1000"sv,
                                     "CEILING(@@max_statement_time * 1000)"sv};
constexpr std::array mysql_head = {"@@transaction_isolation"sv, "@@wait_timeout * 1000"sv, "0"sv,
                                   "@@max_execution_time"sv};
constexpr std::array mysql_meaning = {"NULL"sv,
                                      "@@sql_auto_is_null OR @@completion_type <> 'NO_CHAIN'"sv,
                                      "DATABASE()"sv,
                                      "DATABASE()"sv,
                                      "@@character_set_client"sv,
                                      "@@sql_mode"sv,
                                      "@@collation_connection"sv};
constexpr std::array mysql_results = {
    "CURRENT_USER()"sv,          "CURRENT_ROLE()"sv,        "@@time_zone"sv,
    "@@character_set_results"sv, "@@lc_time_names"sv,       "@@div_precision_increment"sv,
    "@@group_concat_max_len"sv,  "@@default_week_format"sv, "@@sql_select_limit"sv,
    "@@max_sort_length"sv,       "@@max_join_size"sv,       "@@sql_big_selects"sv,
    "@@max_allowed_packet"sv,    "@@optimizer_switch"sv,    "@@sql_notes"sv};
constexpr std::array mariadb_own = {"@@old_mode"sv, "@@max_recursive_iterations"sv, "@@default_regex_flags"sv,
                                    "@@standard_compliant_cte"sv,
                                    "CONCAT('' /*M!110200 , @@block_encryption_mode, @@character_set_collations */)"sv};
constexpr std::array mysql_own = {"@@block_encryption_mode"sv, "@@cte_max_recursion_depth"sv,
                                  "@@default_collation_for_utf8mb4"sv, "@@windowing_use_high_precision"sv};

std::string postgres_query(std::span<const std::string> settings) {
  std::string query(postgres_head);
  const auto ask = [&](std::string_view name) {
    query.append(", pg_catalog.quote_nullable(pg_catalog.current_setting('").append(name).append("', true))");
  };
  std::ranges::for_each(postgres_meaning, ask);
  query.append(", current_user, session_user");
  std::ranges::for_each(postgres_results, ask);
  query.append(", ").append(catalog::postgres_identity);
  std::ranges::for_each(settings, ask);
  return query;
}

// The casts keep character_set_results out of it, and the limit overrides sql_select_limit.
std::string mysql_query(bool mariadb) {
  std::string query = "SELECT ";
  for (const Names names : {Names(mariadb ? mariadb_head : mysql_head), Names(mysql_meaning), Names(mysql_results),
                            mariadb ? Names(mariadb_own) : Names(mysql_own)}) {
    for (const std::string_view name : names) query.append("CAST(").append(name).append(" AS BINARY) c, ");
  }
  return query.append(catalog::mysql_identity).append(" c LIMIT 1");
}

std::vector<std::string> split_names(std::string_view list) {
  std::vector<std::string> names;
  for (const auto name : std::views::split(list, '\1')) names.emplace_back(name.begin(), name.end());
  return names;
}

// Milliseconds, or a number with one of PostgreSQL's units.
std::chrono::milliseconds read_duration(std::string_view text) {
  std::int64_t count = 0;
  const std::string_view unit(std::from_chars(text.begin(), text.end(), count).ptr, text.end());
  if (unit == "s") return std::chrono::seconds(count);
  if (unit == "min") return std::chrono::minutes(count);
  if (unit == "h") return std::chrono::hours(count);
  if (unit == "d") return std::chrono::days(count);
  return std::chrono::milliseconds(count);
}

sql::Isolation read_isolation(const std::string& text) {
  const std::string level = boost::to_lower_copy(text);
  if (level.ends_with("uncommitted")) return sql::Isolation::read_uncommitted;
  if (level.ends_with("committed")) return sql::Isolation::read_committed;
  return level.starts_with("repeatable") ? sql::Isolation::repeatable_read : sql::Isolation::serializable;
}

sql::Syntax read_syntax(Engine engine, std::span<const std::string> row) {
  const std::string& mode = row[syntax_mode];
  if (engine == Engine::postgres) return {engine, mode == "off", encoding_named(row[encoding])};
  const auto has = [&](std::string_view flag) { return mode.find(flag) != std::string::npos; };
  return {engine, !has("NO_BACKSLASH_ESCAPES"), encoding_named(row[encoding]),
          has("ANSI_QUOTES") ? sql::DoubleQuotes::identifier : sql::DoubleQuotes::string};
}

std::string join(std::span<const std::string> values) {
  std::string joined;
  for (const std::string& value : values) protocol::put_c_string(joined, value);
  return joined;
}

}  // namespace

bool is_plain_setting_name(std::string_view name) {
  return std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; });
}

std::string probe_query(Flavour flavour, std::span<const std::string> settings) {
  return flavour == Flavour::postgres ? postgres_query(settings) : mysql_query(flavour == Flavour::mariadb);
}

std::optional<Reading> read_probe(Flavour flavour, std::size_t setting_count, std::span<const std::string> row) {
  const bool postgres = flavour == Flavour::postgres;
  // PostgreSQL reads a statement anew when the search path changes; MySQL keeps the database.
  const std::size_t meaning_start = postgres ? encoding : database;
  const std::size_t meaning_end = fixed_columns + (postgres ? postgres_meaning.size() : 1);
  if (row.size() <= meaning_end + setting_count) return std::nullopt;

  Reading reading{.syntax = read_syntax(engine_of(flavour), row),
                  .database = row[database],
                  .search_path = split_names(row[search_path]),
                  .temporary_tables = split_names(boost::to_lower_copy(row[temporary_tables])),
                  .isolation = read_isolation(row[isolation]),
                  // These modes change the grammar itself.
                  .cacheable = row[uncacheable] == "0" && row[syntax_mode].find("MSSQL") == std::string::npos &&
                               row[syntax_mode].find("ORACLE") == std::string::npos,
                  .statement_timeout = read_duration(row[statement_timeout]),
                  .meaning = join(row.first(meaning_end).subspan(meaning_start)),
                  .results = join(row.first(row.size() - setting_count).subspan(uncacheable)),
                  .server = row[row.size() - setting_count - 1],
                  .settings = {row.end() - static_cast<std::ptrdiff_t>(setting_count), row.end()}};
  const auto idle = read_duration(row[idle_timeout]);
  const auto idle_in_transaction = read_duration(row[idle_in_transaction_timeout]);
  const bool both = idle.count() > 0 && idle_in_transaction.count() > 0;
  reading.idle_timeout = both ? std::min(idle, idle_in_transaction) : std::max(idle, idle_in_transaction);
  return reading;
}

MysqlMeaning read_mysql_meaning(std::string_view meaning) {
  protocol::Reader reader(meaning);
  reader.c_string();  // The database comes twice, also as the search path.
  const auto next = [&] { return std::string(reader.c_string()); };
  return {next(), next(), next(), next()};
}

sql::Encoding encoding_named(std::string_view name) {
  constexpr std::array unsafe = {"sjis"sv, "shift_jis_2004"sv, "cp932"sv, "big5"sv,  "gbk"sv,
                                 "uhc"sv,  "gb18030"sv,        "johab"sv, "euckr"sv, "swe7"sv};
  const std::string lower = boost::to_lower_copy(std::string(name));
  if (lower.starts_with("utf8") || lower == "unicode") return sql::Encoding::utf8;
  return std::ranges::find(unsafe, lower) == unsafe.end() ? sql::Encoding::ascii_safe : sql::Encoding::unsafe;
}

}  // namespace cistern::policy
