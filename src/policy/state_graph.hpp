// What the sessions of one backend have learnt from the server about logins and settings.
//
// A login, or a setting statement in a given state, leads to a *path*: a hash of all that its effect depends on. The
// first session there reads the state back, and the next finds it here. Every key holds the *epoch*, which moves with
// each definition, grant or default that could change an answer.
#pragma once

#include <bit>
#include <memory>
#include <optional>
#include <string>

#include "invalidation/versions.hpp"
#include "policy/account.hpp"
#include "policy/memo.hpp"
#include "policy/state.hpp"

namespace cistern::policy {

struct KnownReply {
  cache::EntryPtr entry;
  std::string reports;  // PostgreSQL's ParameterStatus messages.
  Fingerprint path{};   // That it leads to.
};

struct KnownState {
  std::shared_ptr<const State> state;
  Fingerprint values{};  // As in `Place`.
};

struct StateGraph {
  Memo<KnownReply> replies;
  Memo<KnownState> states;  // By path.
  Memo<std::string> named_settings;
  Memo<std::shared_ptr<const Settings>> portable_settings;  // What gives a pooled connection a state.
};

// The start of a key for this state or path. Absent while the epoch is moving.
inline std::optional<std::string> graph_key(const invalidation::Versions& versions, const Fingerprint& id) {
  using invalidation::all_definitions, invalidation::session_states;
  if (id == Fingerprint() || versions.is_held(all_definitions) || versions.is_held(session_states)) return std::nullopt;
  const auto epoch = std::max(versions.last_write(all_definitions), versions.last_write(session_states));
  std::string key(id.data(), id.size());
  return key.append(std::bit_cast<std::array<char, sizeof epoch>>(epoch).data(), sizeof epoch);
}

inline bool is_same_epoch(const invalidation::Versions& versions, invalidation::Stamp since) {
  return versions.unchanged_since(invalidation::all_definitions, since) &&
         versions.unchanged_since(invalidation::session_states, since);
}

}  // namespace cistern::policy
