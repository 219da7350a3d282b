#include "policy/probe.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>
#include <ranges>

#include "policy/probe_columns.hpp"
#include "protocol/bytes.hpp"

namespace cistern::policy {
namespace {

using namespace std::string_view_literals;
using Column = ProbeColumn;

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
  const std::string& mode = row[Column::syntax_mode];
  if (engine == Engine::postgres) return {engine, mode == "off", encoding_named(row[Column::encoding])};
  const auto has = [&](std::string_view flag) { return mode.find(flag) != std::string::npos; };
  return {engine, !has("NO_BACKSLASH_ESCAPES"), encoding_named(row[Column::encoding]),
          has("ANSI_QUOTES") ? sql::DoubleQuotes::identifier : sql::DoubleQuotes::string};
}

std::string join(std::span<const std::string> values) {
  std::string joined;
  for (const std::string& value : values) protocol::put_c_string(joined, value);
  return joined;
}

// It reads a prepared statement anew when the search path changes.
void read_postgres_columns(std::span<const std::string> row, Reading& reading) {
  using Kind = analysis::TemporaryObject::Kind;
  constexpr std::size_t role = Column::count + postgres_meaning_columns;
  reading.role = row[role];
  reading.meaning = join(row.first(role).subspan(Column::encoding));
  for (const std::string& entry : split_names(row[Column::temporaries])) {
    const std::size_t kind = entry.empty() ? std::string::npos : "tvfo"sv.find(entry.front());
    if (kind == std::string::npos) {
      reading.has_unlisted_temporaries = true;
      continue;
    }
    const std::size_t end = std::min(entry.find('\2'), entry.size());
    reading.temporaries.push_back({boost::to_lower_copy(entry.substr(1, end - 1)), static_cast<Kind>(kind),
                                   entry.substr(std::min(end + 1, entry.size()))});
  }
}

// A prepared statement keeps its database too.
void read_mysql_columns(Flavour flavour, std::span<const std::string> row, Reading& reading) {
  const std::size_t count = flavour == Flavour::mariadb ? mariadb_prepare_variables : prepare_variables.size();
  for (std::size_t index = 0; index < count; ++index)
    reading.prepare_variables.emplace_back(prepare_variables[index], row[Column::encoding + index]);
  // The last three are the account, its roles and the server.
  reading.meaning = join(
      row.first(flavour == Flavour::mariadb ? Column::encoding + count : row.size() - 3).subspan(Column::database));
  const std::string& collation = row[Column::count];
  reading.has_plain_strings = !collation.starts_with("ucs2") && !collation.starts_with("utf16") &&
                              !collation.starts_with("utf32") && !collation.starts_with("swe7");
}

}  // namespace

bool is_plain_setting_name(std::string_view name) {
  return std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; });
}

std::optional<Reading> read_probe(const Probe& probe, std::span<const std::string> row) {
  const bool postgres = probe.flavour == Flavour::postgres;
  const std::size_t setting_count = probe.settings.size();
  if (row.size() <= Column::count + postgres_meaning_columns + setting_count + 1) return std::nullopt;
  const std::span<const std::string> keyed = row.first(row.size() - setting_count);
  const std::string& mode = row[Column::syntax_mode];

  Reading reading{.syntax = read_syntax(engine_of(probe.flavour), row),
                  .database = row[Column::database],
                  .search_path = split_names(row[Column::search_path]),
                  .isolation = read_isolation(row[Column::isolation]),
                  // These modes change the grammar itself.
                  .cacheable = row[Column::uncacheable] == "0" && mode.find("MSSQL") == std::string::npos &&
                               mode.find("ORACLE") == std::string::npos,
                  .statement_timeout = read_duration(row[Column::statement_timeout]),
                  .results = join(keyed.subspan(Column::uncacheable)),
                  .all = join(keyed),
                  .server = keyed.back(),
                  .settings = {keyed.end(), row.end()}};
  postgres ? read_postgres_columns(keyed, reading) : read_mysql_columns(probe.flavour, keyed, reading);
  const auto idle = read_duration(row[Column::idle_timeout]);
  const auto idle_in_transaction = read_duration(row[Column::idle_in_transaction_timeout]);
  const bool both = idle.count() > 0 && idle_in_transaction.count() > 0;
  reading.idle_timeout = both ? std::min(idle, idle_in_transaction) : std::max(idle, idle_in_transaction);
  return reading;
}

sql::Encoding encoding_named(std::string_view name) {
  constexpr std::array unsafe = {"sjis"sv, "shift_jis_2004"sv, "cp932"sv, "big5"sv,  "gbk"sv,
                                 "uhc"sv,  "gb18030"sv,        "johab"sv, "euckr"sv, "swe7"sv};
  const std::string lower = boost::to_lower_copy(std::string(name));
  if (lower.starts_with("utf8") || lower == "unicode") return sql::Encoding::utf8;
  return std::ranges::find(unsafe, lower) == unsafe.end() ? sql::Encoding::ascii_safe : sql::Encoding::unsafe;
}

}  // namespace cistern::policy
