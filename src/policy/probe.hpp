// The query by which a session reads its state back from the server, and what the answer means.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/plan.hpp"

namespace cistern::policy {

enum class Flavour : std::uint8_t { postgres, mariadb, mysql };

inline Engine engine_of(Flavour flavour) { return flavour == Flavour::postgres ? Engine::postgres : Engine::mysql; }

// What a probe asks for, beyond what every one does.
struct Probe {
  Flavour flavour = Flavour::postgres;
  std::vector<std::string> settings;         // PostgreSQL: those that reads name.
  std::set<std::string> variables;           // MySQL: those that the session has set.
  std::set<std::string> harmless_variables;  // Likewise, but no result depends on them.
  bool lists_temporaries = false;            // PostgreSQL. Otherwise it only shows whether there are any.
};

using Variables = std::vector<std::pair<std::string, std::string>>;

struct Reading {
  sql::Syntax syntax;
  std::string database;
  std::vector<std::string> search_path;
  std::string role;
  std::vector<analysis::TemporaryObject> temporaries;  // MySQL cannot list them.
  bool has_unlisted_temporaries = false;
  bool has_plain_strings = true;
  Variables prepare_variables;
  sql::Isolation isolation = sql::Isolation::serializable;
  bool cacheable = true;                     // False under a setting that makes plain reads depend on the past.
  std::chrono::milliseconds idle_timeout{};  // Zero for none.
  std::chrono::milliseconds statement_timeout{};
  std::string meaning;                // The settings by which the server reads a statement when it prepares it.
  std::string results;                // Every setting that a result depends on, `meaning` included.
  std::string all;                    // Those and the harmless ones.
  std::string server;                 // Its identity, as in catalog/server_identity.hpp.
  std::vector<std::string> settings;  // Those asked for by name: empty for NULL, or else after an equals sign.
};

// Whether `probe_query` can ask for this setting.
bool is_plain_setting_name(std::string_view name);

// Whether every probe of MySQL reads this variable.
bool is_always_probed(std::string_view variable);
// Whether it changes by itself, or the status flags show it.
bool is_followed_otherwise(std::string_view variable);

// It gives one row. On PostgreSQL, ask for binary results.
std::string probe_query(const Probe& probe);
std::optional<Reading> read_probe(const Probe& probe, std::span<const std::string> row);

// Takes either server's name for a character set.
sql::Encoding encoding_named(std::string_view name);

}  // namespace cistern::policy
