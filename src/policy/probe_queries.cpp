// The text of each engine's probe. Its columns are in the order of `ProbeColumn`.
#include <algorithm>
#include <array>

#include "catalog/server_identity.hpp"
#include "policy/probe.hpp"
#include "policy/probe_columns.hpp"

namespace cistern::policy {
namespace {

using namespace std::string_view_literals;

// Everything is qualified, since the search path is the client's. `{=}` stands for such an operator. Names come as
// UTF-8, like the catalog's.
constexpr std::string_view postgres_head = R"(SELECT pg_catalog.current_setting('default_transaction_isolation'),
pg_catalog.current_setting('idle_session_timeout', true),
pg_catalog.current_setting('idle_in_transaction_session_timeout'), pg_catalog.current_setting('statement_timeout'),
(SELECT pg_catalog.convert_to(pg_catalog.concat(pg_catalog.current_setting('role'), ' ', pg_catalog.string_agg(
pg_catalog.concat(name, '=', setting, ' ', source {=} 'session'), pg_catalog.chr(1))), 'UTF8')
FROM pg_catalog.pg_show_all_settings() WHERE source {<>} 'default' AND context {<>} 'internal'
AND (name {!~~} 'transaction%' OR name {=} 'transaction_timeout') AND name {<>} 'application_name'), )";

constexpr std::string_view postgres_middle = R"(, '0', pg_catalog.convert_to(pg_catalog.current_database(), 'UTF8'),
pg_catalog.convert_to(pg_catalog.array_to_string(pg_catalog.current_schemas(false), pg_catalog.chr(1)), 'UTF8'),
pg_catalog.current_setting('client_encoding'), pg_catalog.current_setting('standard_conforming_strings'))";

constexpr std::string_view any_temporaries = R"(CASE WHEN pg_catalog.pg_my_temp_schema() {<>} 0::pg_catalog.oid THEN
(SELECT '*'::pg_catalog.text FROM pg_catalog.pg_class WHERE relnamespace {=} pg_catalog.pg_my_temp_schema() LIMIT 1) END)";

// Each entry is a letter for its kind, its name, and its code. A star stands for what has no entry: a type, which can
// hide another, and a child of a real table.
constexpr std::string_view temporaries = R"((SELECT pg_catalog.convert_to(pg_catalog.string_agg(CASE
  WHEN pg_catalog.length(code) {>} 8192 OR pg_catalog.strpos(code, pg_catalog.chr(1)) {>} 0 THEN pg_catalog.concat('o', name)
  ELSE pg_catalog.concat(kind, name, pg_catalog.chr(2), code) END, pg_catalog.chr(1)), 'UTF8') FROM (
SELECT CASE WHEN EXISTS (SELECT FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class p ON p.oid {=} inhparent
    WHERE inhrelid {=} c.oid AND p.relpersistence {<>} 't') THEN '*'
  WHEN relrowsecurity OR relhassubclass OR (relkind {=} 'v' AND relhastriggers)
    OR EXISTS (SELECT FROM pg_catalog.pg_rewrite WHERE ev_class {=} c.oid AND ev_type {<>} '1')
    OR EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE confrelid {=} c.oid AND (confdeltype {<>} 'a' OR confupdtype {<>} 'a'))
    OR EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid {=} c.oid AND tgqual IS NOT NULL)
    OR (relkind {=} 'v' AND EXISTS (SELECT FROM pg_catalog.pg_attrdef WHERE adrelid {=} c.oid)) THEN 'o'
  WHEN relkind {=} 'v' THEN 'v' ELSE 't' END, relname, CASE WHEN relkind {=} 'v' THEN pg_catalog.pg_get_viewdef(c.oid) ELSE (
  SELECT pg_catalog.string_agg(part, ', ') FROM (
    SELECT pg_catalog.pg_get_expr(adbin, c.oid) FROM pg_catalog.pg_attrdef WHERE adrelid {=} c.oid
    UNION SELECT pg_catalog.pg_get_expr(conbin, c.oid) FROM pg_catalog.pg_constraint WHERE conrelid {=} c.oid
    UNION SELECT pg_catalog.concat_ws(', ', pg_catalog.pg_get_expr(indexprs, c.oid), pg_catalog.pg_get_expr(indpred, c.oid))
      FROM pg_catalog.pg_index WHERE indrelid {=} c.oid AND (indexprs IS NOT NULL OR indpred IS NOT NULL)
    UNION SELECT pg_catalog.concat(tgfoid::pg_catalog.regproc, '()') FROM pg_catalog.pg_trigger
      WHERE tgrelid {=} c.oid AND NOT tgisinternal
    UNION SELECT pg_catalog.concat('NULL::', atttypid::pg_catalog.regtype) FROM pg_catalog.pg_attribute
      WHERE attrelid {=} c.oid AND atttypid {>} 16383::pg_catalog.oid) AS parts (part)) END
FROM pg_catalog.pg_class c WHERE relnamespace {=} pg_catalog.pg_my_temp_schema() AND relkind {<>} 'i'
UNION ALL SELECT 'f', proname, '' FROM pg_catalog.pg_proc WHERE pronamespace {=} pg_catalog.pg_my_temp_schema()
UNION ALL SELECT '*', typname, '' FROM pg_catalog.pg_type WHERE typnamespace {=} pg_catalog.pg_my_temp_schema()
  AND typtype {<>} 'c' AND typelem {=} 0::pg_catalog.oid) AS objects (kind, name, code)))";

constexpr std::array<std::string_view, postgres_meaning_columns> postgres_meaning = {
    "TimeZone"sv,    "DateStyle"sv, "IntervalStyle"sv,   "timezone_abbreviations"sv, "lc_monetary"sv,
    "array_nulls"sv, "xmloption"sv, "backslash_quote"sv, "transform_null_equals"sv};

// The server lists a library's settings only once it has loaded the library, which the read itself may do. Each is
// given with its default, so that sessions agree whether or not they have.
constexpr std::array<std::pair<std::string_view, std::string_view>, 15> library_settings{{
    {"hnsw.ef_search", "40"},
    {"hnsw.iterative_scan", "off"},
    {"hnsw.max_scan_tuples", "20000"},
    {"hnsw.scan_mem_multiplier", "1"},
    {"ivfflat.iterative_scan", "off"},
    {"ivfflat.max_probes", "32768"},
    {"ivfflat.probes", "1"},
    {"pg_trgm.similarity_threshold", "0.3"},
    {"pg_trgm.strict_word_similarity_threshold", "0.5"},
    {"pg_trgm.word_similarity_threshold", "0.6"},
    {"plpgsql.check_asserts", "on"},
    {"plpgsql.extra_errors", "none"},
    {"plpgsql.extra_warnings", "none"},
    {"plpgsql.print_strict_params", "off"},
    {"plpgsql.variable_conflict", "error"},
}};

// Every other setting that is not as the server was built, but for those known to change no answer, or read above.
constexpr std::string_view other_settings = R"(, (SELECT pg_catalog.convert_to(pg_catalog.string_agg(
pg_catalog.concat(name, '=', setting), pg_catalog.chr(1)), 'UTF8') FROM pg_catalog.pg_show_all_settings()
WHERE setting {<>} boot_val AND context {=} ANY ('{user,superuser,backend,superuser-backend}')
AND name {!~~} '%timeout' AND name {!~~} '%transaction%' AND name {!~~} 'tcp%' AND name {<>} ALL (
'{application_name,client_connection_check_interval,search_path,synchronous_commit}')))";

// The columns before `harmless`, and `uncacheable`.
constexpr std::array mariadb_head = {"@@tx_isolation"sv, "@@wait_timeout * 1000"sv,
                                     "LEAST(IF(@@idle_transaction_timeout, @@idle_transaction_timeout, @@wait_timeout),"
                                     " IF(@@idle_readonly_transaction_timeout, @@idle_readonly_transaction_timeout,"
                                     " @@wait_timeout)) * 1000"sv,
                                     "CEILING(@@max_statement_time * 1000)"sv};
constexpr std::array mysql_head = {"@@transaction_isolation"sv, "@@wait_timeout * 1000"sv, "0"sv,
                                   "@@max_execution_time"sv};
constexpr std::string_view mysql_uncacheable = "@@sql_auto_is_null OR @@completion_type <> 'NO_CHAIN'";
constexpr std::string_view mariadb_uncacheable = " OR @@system_versioning_asof <> 'DEFAULT'";

// Applications often set these, and sessions that end with the same values share entries.
constexpr std::array usual_variables = {"character_set_connection"sv,
                                        "character_set_results"sv,
                                        "group_concat_max_len"sv,
                                        "max_allowed_packet"sv,
                                        "max_join_size"sv,
                                        "max_sort_length"sv,
                                        "optimizer_switch"sv,
                                        "sql_auto_is_null"sv,
                                        "sql_big_selects"sv,
                                        "sql_notes"sv,
                                        "sql_select_limit"sv};

std::string with_operators(std::string_view text) {
  std::string result(text);
  for (const std::string symbol : {"=", "<>", ">", "!~~"}) {
    const std::string mark = '{' + symbol + '}';
    for (std::size_t at = result.find(mark); at != std::string::npos; at = result.find(mark, at))
      result.replace(at, mark.size(), "OPERATOR(pg_catalog." + symbol + ')');
  }
  return result;
}

std::string setting_column(std::string_view name) {
  return std::string(", pg_catalog.quote_nullable(pg_catalog.current_setting('").append(name).append("', true))");
}

std::string fixed_postgres_query(std::string_view temporaries_column) {
  std::string query(postgres_head);
  query.append(temporaries_column).append(postgres_middle);
  for (const std::string_view name : postgres_meaning) query += setting_column(name);
  query += ", pg_catalog.convert_to(current_user, 'UTF8'), session_user";
  for (const auto& [name, value] : library_settings)
    query.append(", coalesce(pg_catalog.current_setting('")
        .append(name)
        .append("', true), '")
        .append(value)
        .append("')");
  query += other_settings;
  return with_operators(query).append(", ").append(catalog::postgres_identity);
}

std::string postgres_query(const Probe& probe) {
  static const std::array fixed{fixed_postgres_query(any_temporaries), fixed_postgres_query(temporaries)};
  std::string query = fixed[probe.lists_temporaries ? 1 : 0];
  for (const std::string& name : probe.settings)
    query.append(", pg_catalog.convert_to(pg_catalog.textcat('=', pg_catalog.current_setting('")
        .append(name)
        .append("', true)), pg_catalog.getdatabaseencoding())");
  return query;
}

// The casts keep character_set_results out of it, and the limit overrides sql_select_limit.
std::string mysql_query(const Probe& probe) {
  std::string query = "SELECT ";
  const auto ask = [&](std::string_view value) { query.append("CAST(").append(value).append(" AS BINARY) c, "); };
  const auto ask_variable = [&](std::string_view name) { ask(std::string("@@").append(name)); };
  const bool is_mariadb = probe.flavour == Flavour::mariadb;
  std::ranges::for_each(is_mariadb ? mariadb_head : mysql_head, ask);
  std::string harmless = is_mariadb ? "CONCAT_WS(0x01, @@tx_read_only" : "CONCAT_WS(0x01, @@transaction_read_only";
  for (const std::string& name : probe.harmless_variables)
    harmless.append(", _binary '").append(name).append("', CAST(@@SESSION.").append(name).append(" AS BINARY)");
  ask(harmless + ')');
  ask("NULL");
  ask(std::string(mysql_uncacheable).append(is_mariadb ? mariadb_uncacheable : ""));
  std::ranges::for_each(std::array{"DATABASE()"sv, "DATABASE()"sv}, ask);
  std::ranges::for_each(prepare_variables, ask_variable);
  std::ranges::for_each(usual_variables, ask_variable);
  for (const std::string& name : probe.variables) {
    ask('\'' + name + '\'');
    ask("@@SESSION." + name);
  }
  std::ranges::for_each(std::array{"CURRENT_USER()"sv, "CURRENT_ROLE()"sv}, ask);
  return query.append(catalog::mysql_identity).append(" c LIMIT 1");
}

}  // namespace

bool is_always_probed(std::string_view variable) {
  return std::ranges::count(prepare_variables, variable) > 0 || std::ranges::count(usual_variables, variable) > 0;
}

bool is_followed_otherwise(std::string_view variable) {
  return variable == "autocommit" || variable == "identity" || variable.ends_with("insert_id") ||
         variable.starts_with("gtid_");
}

std::string probe_query(const Probe& probe) {
  return probe.flavour == Flavour::postgres ? postgres_query(probe) : mysql_query(probe);
}

}  // namespace cistern::policy
