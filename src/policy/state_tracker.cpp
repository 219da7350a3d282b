#include "policy/state_tracker.hpp"

#include <algorithm>

#include "catalog/variables.hpp"
#include "protocol/bytes.hpp"
#include "protocol/crypto.hpp"
#include "protocol/hash.hpp"

namespace cistern::policy {
namespace {

constexpr std::size_t max_temporaries = 1024;
constexpr std::size_t max_changed_variables = 128;
constexpr std::size_t max_wanted_settings = 64;

using Lasts = SettingChange::Lasts;
using Ending = NamedSettings::Outcome;

template <typename Item>
void add_missing(std::vector<Item>& to, std::span<const Item> items) {
  for (const Item& item : items) {
    if (std::ranges::find(to, item) == to.end()) to.push_back(item);
  }
}

std::string text_of(const Fingerprint& fingerprint) { return {fingerprint.data(), fingerprint.size()}; }

}  // namespace

StateTracker::StateTracker(Backend& backend, const cache::Instant& now, const Identity& identity, sql::Syntax reported,
                           invalidation::Stamp login_began)
    : backend_(backend),
      now_(now),
      probe_{identity.flavour},
      reported_(reported),
      resets_(identity.login_ran_code ? Resets::needed : Resets::idle),
      login_ran_code_(identity.login_ran_code),
      login_gave_custom_(identity.has_custom_settings),
      syntax_is_reported_(is_postgres()) {
  for (const std::string& part : {backend.name, identity.user, identity.wire}) protocol::put_c_string(identity_, part);
  publish({.user = identity.user, .database = identity.database, .syntax = reported});
  read_at_ = login_began;
  const std::optional<std::string> key =
      graph_key(backend.versions, fingerprint_of(identity_ + identity.database + '\0' + identity.login));
  // A login beside a change of defaults may have got the old ones or the new.
  const bool is_settled = key && is_same_epoch(backend.versions, login_began);
  login_ = is_settled ? *key : protocol::random_bytes(sizeof(Fingerprint));
  if (login_ran_code_) return;
  place_.path = origin_ = fingerprint_of(login_);
  recall();
}

const std::string* StateTracker::setting(const std::string& name) {
  if (name == analysis::custom_settings) {
    // The server cannot list them, so entries that depend on them all are shared only among sessions that have set
    // none.
    if (!login_gave_custom_ && named_.changes() == 0) return &all_custom_;
    constexpr std::size_t salt_size = 24;
    if (all_custom_.empty()) all_custom_ = protocol::to_hex(protocol::random_bytes(salt_size / 2));
    return &all_custom_.erase(salt_size).append(std::to_string(named_.changes()));
  }
  if (const std::string* const value = named_.find(name)) return value;
  const std::optional<std::string> key = key_of_setting(name);
  std::optional<std::string> known = key ? backend_.graph.named_settings.find(*key, now_) : std::nullopt;
  if (known) named_.learn(name, std::move(*known));
  return named_.find(name);
}

std::optional<std::string> StateTracker::key_of_setting(const std::string& name) const {
  const bool is_custom = NamedSettings::is_custom(name);
  const NamedSettings::Value::Source source = named_.source_of(name);
  if (is_custom && (login_ran_code_ || source == NamedSettings::Value::Source::statement)) return std::nullopt;
  const std::optional<std::string> key = graph_key(backend_.versions, is_custom ? origin_ : place_.values);
  return key ? std::optional(*key + static_cast<char>(source) + name) : std::nullopt;
}

void StateTracker::sent(const analysis::Effects& effects) {
  using analysis::StateChange;
  if (!effects.temporaries.empty()) add_temporaries(effects.temporaries);
  if (temporaries_may_return_ && effects.may_roll_back) lose_temporaries();
  if (effects.sets_application_name && effects.state != StateChange::reset) resets_ = Resets::needed;
  // Pools reset a connection each time they take it back.
  if (effects.state != StateChange::none && (effects.state != StateChange::reset || resets_ != Resets::idle)) {
    if (is_postgres() && effects.state == StateChange::unknowable) lose_temporaries();
    leave_state(Lasts::partly, false);
    syntax_is_reported_ = syntax_is_reported_ && effects.state == StateChange::custom;
    if (is_postgres()) {
      if (effects.sets_any) named_.lose_all();
      for (const std::string& name : effects.sets) named_.lose(name);
      std::vector<std::string> reset;
      if (effects.resets_all) named_.for_each_set([&](const std::string& name, const auto&) { reset.push_back(name); });
      for (const std::string& name : reset) named_.lose(name);
    }
  }
  if (is_postgres() && (effects.may_commit || effects.may_roll_back)) end_sent(effects);
}

NamedSettings StateTracker::sent(const SettingChange& change, bool in_transaction) {
  if (outcome_) lose_transaction();
  if (change.moves) {
    leave_state(change.lasts, in_transaction);
    syntax_is_reported_ = false;
  }
  is_as_at_login_ = false;
  resets_ = Resets::needed;
  created_.add(change);
  NamedSettings after = named_;
  for (const SettingChange::Custom& each : change.custom)
    each.name.empty() ? after.reset_all() : after.set(each.name, each.value, each.lifetime);
  if (!in_transaction) after.end_transaction(Ending::committed);
  for (const SettingChange::Custom& each : change.custom)
    each.name.empty() ? named_.lose_all() : named_.lose(each.name);
  return after;
}

void StateTracker::arrived(const SettingChange& change, NamedSettings named, const Fingerprint& path) {
  named_ = std::move(named);
  // RESET ALL leaves the role, which DISCARD ALL does not.
  if (change.is_lone_reset && !undo_ && !login_ran_code_) resets_ = Resets::only_settings_idle;
  if (!change.moves) return;
  forget();
  if (!current_->temporaries.empty() || current_->has_unlisted_temporaries) return;
  place_.path = path;
  read_at_ = backend_.versions.now();
  recall();
}

void StateTracker::leave_state(Lasts lasts, bool in_transaction) {
  if (is_postgres()) {
    if (outcome_) lose_transaction();
    if (!undo_) undo_ = {in_transaction ? Saved{current_, place_} : Saved(), lasts};
    if (undo_->lasts != lasts) undo_->lasts = Lasts::partly;
  }
  is_as_at_login_ = false;
  resets_ = Resets::needed;
  failed_probes_ = 0;
  forget();
}

void StateTracker::end_sent(const analysis::Effects& effects) {
  const bool has_failed = outcome_ == Ending::rolled_back && !end_is_sent_;
  if (!effects.plain_end || (outcome_ && !has_failed)) return lose_transaction();
  outcome_ = effects.may_commit && !has_failed ? Ending::committed : Ending::rolled_back;
  end_is_sent_ = true;
  named_.ending();
  if (!undo_) return;
  undo_->last = {current_, place_};
  forget();
}

void StateTracker::lose_transaction() {
  outcome_.reset();
  end_is_sent_ = false;
  named_.lose_transaction();
  if (!undo_) return;
  undo_ = Undo();
  forget();
}

void StateTracker::end_transaction() {
  const Ending outcome = end_is_sent_ ? outcome_.value_or(Ending::unknown) : Ending::unknown;
  outcome_.reset();
  end_is_sent_ = false;
  named_.end_transaction(outcome);
  if (!undo_) return;
  const Undo undo = *std::exchange(undo_, std::nullopt);
  forget();
  if (outcome == Ending::unknown || (outcome == Ending::committed && undo.lasts == Lasts::partly)) return;
  const Saved& saved = outcome == Ending::committed && undo.lasts == Lasts::session ? undo.last : undo.before;
  if (!saved.state || !current_->temporaries.empty() || current_->has_unlisted_temporaries) return;
  if (saved.state->known) adopt(saved.state, saved.place);
  place_ = saved.place;
}

void StateTracker::answered(const analysis::Plan& plan, Verdict verdict, std::optional<std::uint64_t> meaning) {
  const analysis::Effects& effects = plan.effects;
  if (effects.discards_plans && verdict == Verdict::succeeded) routine_plans_.discarded();
  if (effects.leaves_plans && verdict != Verdict::not_run) routine_plans_.ran(effects, meaning);
  if (is_postgres()) {
    if (effects.plain_end && verdict != Verdict::succeeded) lose_transaction();
    return;
  }
  if (effects.state == analysis::StateChange::unknowable && may_have_run_unknown_code(plan, verdict)) knowable_ = false;
  if (may_have_set_variables(plan, verdict)) add_variables(effects.sets);
}

void StateTracker::ready(ServerStatus status, bool drained) {
  if (!is_postgres()) return;
  if (status.has_failed()) outcome_ = Ending::rolled_back;
  if (status.is_surely_idle()) {
    if (temporaries_may_return_) lose_temporaries();
    drained ? end_transaction() : lose_transaction();
  }
  syntax_is_reported_ |= drained;
}

void StateTracker::report(sql::Syntax syntax) {
  reported_ = syntax;
  forget();
}

void StateTracker::forget() {
  place_ = {};
  if (!current_->known && current_->syntax == reported_) return;
  publish({.user = current_->user,
           .database = current_->database,
           .syntax = reported_,
           .temporaries = current_->temporaries,
           .has_unlisted_temporaries = current_->has_unlisted_temporaries});
}

void StateTracker::outdate(bool follows) {
  place_.path = {};
  read_at_ = backend_.versions.now();
  named_.forget_defaults();
  if (undo_) undo_->before = undo_->last = {};
  // What the graph said may have been out of date already.
  if (follows || source_ == Source::graph) forget();
}

void StateTracker::recall_path() {
  if (!is_same_epoch(backend_.versions, read_at_)) return;
  const std::optional<std::string> key = graph_key(backend_.versions, place_.path);
  std::optional<KnownState> known = key ? backend_.graph.states.find(*key, now_) : std::nullopt;
  if (known) adopt(std::move(known->state), {place_.path, known->values});
}

void StateTracker::adopt(std::shared_ptr<const State> state, Place place) {
  current_ = std::move(state);
  place_ = place;
  source_ = Source::graph;
  idle_timeout_ = current_->idle_timeout;
  named_.forget_state();
}

bool StateTracker::want(std::span<const std::string> settings) {
  std::vector<std::string> named(settings.begin(), settings.end());
  std::erase(named, analysis::custom_settings);
  if (named.size() > max_wanted_settings || !std::ranges::all_of(named, is_plain_setting_name)) return false;
  if (probe_.settings.size() + named.size() > max_wanted_settings) probe_.settings.clear();
  add_missing<std::string>(probe_.settings, named);
  return true;
}

std::string StateTracker::probe_query() const { return policy::probe_query(probe_); }

void StateTracker::probed(const Answer& answer) {
  std::optional<Reading> reading = read_probe(probe_, answer.row);
  if (!reading) {
    ++failed_probes_;
    probe_.settings.clear();
    return forget();
  }
  failed_probes_ = 0;
  // A login trigger has made some, and the next probe will list them.
  if (reading->has_unlisted_temporaries && !probe_.lists_temporaries) return lose_temporaries();
  const bool may_share = answer.may_share && is_same_epoch(backend_.versions, std::min(read_at_, answer.sent_at));
  const Fingerprint path = place_.path;
  read_at_ = answer.sent_at;
  idle_timeout_ = reading->idle_timeout;
  temporaries_may_return_ |= answer.in_transaction && current_->has_unlisted_temporaries;
  State state{.known = true,
              .user = current_->user,
              .database = std::move(reading->database),
              .syntax = reading->syntax,
              .temporaries = std::move(reading->temporaries),
              .has_unlisted_temporaries = reading->has_unlisted_temporaries,
              .role = std::move(reading->role),
              .has_plain_strings = reading->has_plain_strings,
              .search_path = std::move(reading->search_path),
              .isolation = reading->isolation,
              .cacheable = reading->cacheable,
              .statement_timeout = reading->statement_timeout,
              .idle_timeout = reading->idle_timeout,
              .fingerprint = fingerprint_of(identity_ + reading->results),
              .server = protocol::hash(reading->server),
              .meaning = protocol::hash(reading->meaning),
              .prepare_variables = std::move(reading->prepare_variables)};
  // A rollback may bring back a table that the transaction dropped.
  if (answer.in_transaction || !is_postgres())
    add_missing<analysis::TemporaryObject>(state.temporaries, current_->temporaries);
  const bool is_common = state.temporaries.empty() && !state.has_unlisted_temporaries && state.cacheable && knowable_;
  publish(std::move(state));
  if (awaits_login_state()) origin_ = fingerprint_of(login_ + reading->all);
  if (is_common && origin_ != Fingerprint())
    place_ = {may_share ? path : Fingerprint(), fingerprint_of(text_of(origin_) + reading->all)};
  for (std::size_t i = 0; i < probe_.settings.size(); ++i) named_.learn(probe_.settings[i], reading->settings[i]);
  if (is_common && may_share) share(path);
}

void StateTracker::share(const Fingerprint& path) {
  if (std::optional<std::string> key = graph_key(backend_.versions, path))
    backend_.graph.states.put(std::move(*key), {current_, place_.values}, sizeof(State) + (4 * current_->scope.size()),
                              now_);
  for (const std::string& name : probe_.settings) {
    const std::string* const value = named_.find(name);
    std::optional<std::string> key = key_of_setting(name);
    if (value != nullptr && key) backend_.graph.named_settings.put(std::move(*key), *value, value->size(), now_);
  }
}

void StateTracker::add_temporaries(std::span<const analysis::TemporaryObject> objects) {
  State state = *current_;
  probe_.lists_temporaries = is_postgres();
  is_as_at_login_ = false;
  if (state.temporaries.size() + objects.size() <= max_temporaries) {
    add_missing(state.temporaries, objects);
    return publish(std::move(state));
  }
  // Most will have been dropped, and PostgreSQL can say which are left.
  state.temporaries.clear();
  publish(std::move(state));
  probe_.lists_temporaries ? lose_temporaries() : void(knowable_ = false);
}

void StateTracker::lose_temporaries() {
  probe_.lists_temporaries = true;
  temporaries_may_return_ = false;
  publish({.user = current_->user,
           .database = current_->database,
           .syntax = reported_,
           .temporaries = current_->temporaries,
           .has_unlisted_temporaries = true});
}

void StateTracker::add_variables(std::span<const std::string> names) {
  for (const std::string& name : names) {
    if (is_always_probed(name) || is_followed_otherwise(name)) continue;
    std::set<std::string>& list = catalog::is_harmless_variable(name) ? probe_.harmless_variables : probe_.variables;
    knowable_ = knowable_ && is_plain_setting_name(name) && list.size() < max_changed_variables;
    if (knowable_) list.insert(name);
  }
}

void StateTracker::publish(State state) {
  state.scope = scope_of(state);
  current_ = std::make_shared<const State>(std::move(state));
  place_ = {};
  source_ = Source::probe;
  named_.forget_state();
}

}  // namespace cistern::policy
