// The connection state that results depend on.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "policy/probe.hpp"

namespace cistern::policy {

// Part of a SHA-256, since users choose their settings and must not be able to choose another user's fingerprint.
using Fingerprint = std::array<char, 16>;
Fingerprint fingerprint_of(std::string_view text);

// Immutable, so that sessions can share it, and statements can keep the one that they were planned or prepared in.
struct State {
  bool known = false;  // When false, only the fields down to `scope` hold.
  std::string user;
  std::string database;  // As last seen.
  sql::Syntax syntax;
  std::vector<analysis::TemporaryObject> temporaries;
  bool has_unlisted_temporaries = false;  // PostgreSQL.
  std::string scope;                      // All that a plan and its rule depend on.

  std::string role;  // PostgreSQL.
  bool has_plain_strings = false;
  std::vector<std::string> search_path;
  sql::Isolation isolation = sql::Isolation::serializable;
  bool cacheable = false;
  std::chrono::milliseconds statement_timeout{};
  std::chrono::milliseconds idle_timeout{};
  Fingerprint fingerprint{};  // Of what results depend on.
  std::uint64_t server = 0;   // As `Schema::server_identity`.
  std::uint64_t meaning = 0;
  Variables prepare_variables;  // MySQL: those of `meaning` that a statement is prepared again under.
};

std::string scope_of(const State& state);

// Where a session is in the `StateGraph`. Each part is zero if it is not known.
struct Place {
  Fingerprint path{};
  Fingerprint values{};  // Of the login and of every setting, but for PostgreSQL's custom ones and application_name.

  [[nodiscard]] const Fingerprint& best() const { return values != Fingerprint() ? values : path; }
};

struct Identity {
  Flavour flavour = Flavour::postgres;
  std::string user;
  std::string database;
  std::string wire;                  // Whatever else makes this client's replies differ from another's.
  std::string login;                 // Whatever else decides the state that the login leaves.
  std::string cancel_key;            // What a client must know to cancel this session's statement.
  bool login_ran_code = false;       // Or may have, so that its state must be read back, and a reset may undo it.
  bool has_custom_settings = false;  // PostgreSQL: the login gave one.
};

}  // namespace cistern::policy
