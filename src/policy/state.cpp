#include "policy/state.hpp"

#include <openssl/sha.h>

#include <algorithm>
#include <cstring>

#include "protocol/bytes.hpp"
#include "protocol/hash.hpp"

namespace cistern::policy {
namespace {

constexpr std::size_t max_temporary_tables = 1024;
constexpr std::size_t max_wanted_settings = 64;

Fingerprint fingerprint_of(const std::string& text) {
  const std::vector<unsigned char> bytes(text.begin(), text.end());
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(bytes.data(), bytes.size(), digest.data());
  Fingerprint fingerprint;
  std::memcpy(fingerprint.data(), digest.data(), fingerprint.size());
  return fingerprint;
}

void add_missing(std::vector<std::string>& to, std::span<const std::string> names) {
  for (const std::string& name : names) {
    if (std::ranges::find(to, name) == to.end()) to.push_back(name);
  }
}

std::string scope_of(const State& state) {
  std::string scope{static_cast<char>(state.known), static_cast<char>(state.syntax.backslash_escapes),
                    static_cast<char>(state.syntax.encoding), static_cast<char>(state.syntax.double_quotes)};
  protocol::put_c_string(scope, state.user);
  protocol::put_c_string(scope, state.database);
  for (const std::string& schema : state.search_path) protocol::put_c_string(scope, schema);
  scope.push_back('\0');
  for (const std::string& table : state.temporary_tables) protocol::put_c_string(scope, table);
  return scope;
}

}  // namespace

const std::string* State::setting(std::string_view name) const {
  const auto found = std::ranges::find(settings, name, [](const auto& pair) -> std::string_view { return pair.first; });
  return found == settings.end() ? nullptr : &found->second;
}

StateTracker::StateTracker(const std::string& backend, const Identity& identity, sql::Syntax reported)
    : flavour_(identity.flavour),
      reported_(reported),
      syntax_is_reported_(flavour_ == Flavour::postgres),
      as_after_reset_(!identity.reset_undoes_login) {
  for (const std::string& part : {backend, identity.user, identity.wire}) protocol::put_c_string(identity_, part);
  publish({.user = identity.user, .database = identity.database, .syntax = reported});
}

void StateTracker::sent(const sql::Effects& effects) {
  if (!effects.temporary_tables.empty()) add_temporary_tables(effects.temporary_tables);
  if (may_be_undone_ && (effects.may_commit || effects.may_roll_back)) forget();
  // Pools reset a connection each time they take it back.
  if (effects.state == sql::StateChange::none || (effects.state == sql::StateChange::reset && as_after_reset_)) return;

  knowable_ = knowable_ && effects.state != sql::StateChange::unknowable;
  syntax_is_reported_ = syntax_is_reported_ && effects.state == sql::StateChange::custom;
  may_be_undone_ = flavour_ == Flavour::postgres;
  as_after_reset_ = false;
  failed_probes_ = 0;
  forget();
}

void StateTracker::ready(bool transaction_ended, bool drained) {
  if (may_be_undone_ && transaction_ended) forget();
  if (!drained) return;
  may_be_undone_ = may_be_undone_ && !transaction_ended;
  syntax_is_reported_ = flavour_ == Flavour::postgres;
}

void StateTracker::report(sql::Syntax syntax) {
  reported_ = syntax;
  forget();
}

void StateTracker::forget() {
  if (!current_->known && current_->syntax == reported_) return;
  publish({.user = current_->user,
           .database = current_->database,
           .syntax = reported_,
           .temporary_tables = current_->temporary_tables});
}

bool StateTracker::want(std::span<const std::string> settings) {
  if (settings.size() > max_wanted_settings || !std::ranges::all_of(settings, is_plain_setting_name)) return false;
  if (wanted_.size() + settings.size() > max_wanted_settings) wanted_.clear();
  add_missing(wanted_, settings);
  return true;
}

std::string StateTracker::probe_query() const { return policy::probe_query(flavour_, wanted_); }

void StateTracker::probed(std::span<const std::string> row, invalidation::Stamp sent_at, bool in_transaction) {
  std::optional<Reading> reading = read_probe(flavour_, wanted_.size(), row);
  if (!reading) {
    ++failed_probes_;
    wanted_.clear();
    return forget();
  }
  failed_probes_ = 0;
  read_at_ = sent_at;
  idle_timeout_ = reading->idle_timeout;
  State state{.known = true,
              .user = current_->user,
              .database = std::move(reading->database),
              .syntax = reading->syntax,
              .temporary_tables = std::move(reading->temporary_tables),
              .search_path = std::move(reading->search_path),
              .isolation = reading->isolation,
              .cacheable = reading->cacheable,
              .statement_timeout = reading->statement_timeout,
              .fingerprint = fingerprint_of(identity_ + reading->results),
              .server = protocol::hash(reading->server),
              .meaning = protocol::hash(reading->meaning),
              .meaning_text = flavour_ == Flavour::postgres ? std::string() : reading->meaning};
  // A rollback may bring back a table that the transaction dropped.
  if (in_transaction || flavour_ != Flavour::postgres) add_missing(state.temporary_tables, current_->temporary_tables);
  for (std::size_t i = 0; i < wanted_.size(); ++i) state.settings.emplace_back(wanted_[i], reading->settings[i]);
  publish(std::move(state));
}

void StateTracker::add_temporary_tables(std::span<const std::string> names) {
  State state = *current_;
  if (state.temporary_tables.size() + names.size() <= max_temporary_tables) {
    add_missing(state.temporary_tables, names);
    return publish(std::move(state));
  }
  // Most will have been dropped, and PostgreSQL can say which are left.
  knowable_ = knowable_ && flavour_ == Flavour::postgres;
  state.temporary_tables.clear();
  publish(std::move(state));
  forget();
}

void StateTracker::publish(State state) {
  state.scope = scope_of(state);
  current_ = std::make_shared<const State>(std::move(state));
}

}  // namespace cistern::policy
