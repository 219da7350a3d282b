#include "policy/local_answers.hpp"

#include <algorithm>

#include "policy/bypass.hpp"
#include "sql/lexer.hpp"

namespace cistern::policy {
namespace {

using LocalKind = analysis::SessionStatement::Kind;

bool is_idle_reset(const SettingChange& change, const StateTracker& tracker) {
  return change.is_lone_reset && tracker.is_as_after_reset();
}

}  // namespace

// Without a rule Cistern is a plain relay.
bool LocalAnswers::is_enabled(const Offer& offer) const {
  const Statement& statement = offer.statement;
  return offer.request.local != nullptr && client_.tracker.place().best() != Fingerprint() &&
         !offer.planned().rules->rules().empty() && client_.tracker.knowable() && !statement.needs_syntax &&
         statement.text.size() <= DeferredStatements::max_statement_size && client_.background == nullptr &&
         client_.transaction->status().certain && offer.now.time <= client_.freshness().catalog_until.load();
}

std::optional<std::string> LocalAnswers::describe(const Offer& offer, SettingChange& change) const {
  const Statement& statement = offer.statement;
  const analysis::Plan& plan = offer.plan();
  if (!is_enabled(offer)) return std::nullopt;
  // MySQL runs a prepared statement in the database that it was prepared in.
  const bool is_timeless = plan.session.kind != LocalKind::state_read && sql::is_plain_text(statement.text);
  if (!is_timeless && !keeps_meaning(client_, statement)) return std::nullopt;
  std::string text = offer.request.local->form + '\0';
  switch (plan.session.kind) {
    case LocalKind::other: return std::nullopt;
    case LocalKind::setting: return describe_setting(offer, change) ? std::optional(text + change.key) : std::nullopt;
    case LocalKind::deallocation: return text + (plan.effects.deallocates.front().empty() ? "all" : "one");
    case LocalKind::state_read:
      for (const std::string& name : plan.settings) {
        const std::string* const value = NamedSettings::is_custom(name) ? client_.tracker.setting(name) : &name;
        if (value == nullptr) return std::nullopt;
        text.append(*value).push_back('\0');
      }
      break;
    default: break;
  }
  return text + statement.scan.key;
}

std::optional<SettingChange> LocalAnswers::change_of(const Offer& offer) const {
  const std::shared_ptr<const catalog::Schema> schema = client_.catalog.schema.lock();
  return schema ? read_change(offer.plan(), offer.statement.scan, offer.request.parameters, *schema) : std::nullopt;
}

bool LocalAnswers::describe_setting(const Offer& offer, SettingChange& change) const {
  std::optional<SettingChange> read = change_of(offer);
  if (!read) return false;
  change = std::move(*read);
  if (client_.backend.engine == Engine::mysql) return true;
  if (client_.transaction->surely_open()) return !change.names_application;
  // It would end, or could fail, with its batch.
  return change.lasts == SettingChange::Lasts::session && !offer.request.shares_transaction;
}

bool LocalAnswers::may_answer(const Offer& offer) const {
  const analysis::Plan& plan = offer.plan();
  const LocalTerms& terms = *offer.request.local;
  const DeferredStatements& deferred = client_.server.deferred();
  const bool releases = plan.session.releases_objects || plan.session.kind == LocalKind::deallocation;
  if (!terms.may_answer || !deferred.has_room() || (releases && may_hold_objects_)) return false;
  if (plan.session.kind == LocalKind::found_rows) return terms.found_rows.has_value();
  if (plan.session.kind == LocalKind::begin && terms.follows_others) return false;
  // The client would have to hear of some old values and not of others.
  if (plan.session.kind == LocalKind::end && client_.tracker.transaction_changes() == SettingChange::Lasts::partly)
    return false;
  return client_.transaction->may_skip(plan, client_.state(), deferred.has_transaction());
}

std::optional<KnownReply> LocalAnswers::look_up(const std::string& description) const {
  const Backend& backend = client_.backend;
  const Place& place = client_.tracker.place();
  for (const Fingerprint* id : {&place.values, &place.path}) {
    std::optional<std::string> key = graph_key(backend.versions, *id);
    std::optional<KnownReply> found =
        key ? backend.graph.replies.find(key->append(description), client_.worker.now) : std::nullopt;
    if (found &&
        backend.versions.unchanged_since(found->entry->dependencies().definitions, found->entry->snapshot_time().stamp))
      return found;
  }
  return std::nullopt;
}

std::shared_ptr<Recording> LocalAnswers::record(const Offer& offer, const std::string& description,
                                                std::vector<invalidation::Tag> definitions) const {
  const std::optional<std::string> key = graph_key(client_.backend.versions, client_.tracker.place().best());
  if (!key || client_.server.has_old_privileges()) return nullptr;
  return std::make_shared<Recording>(*key + description, offer.now, std::move(definitions));
}

bool LocalAnswers::find(const Offer& offer) {
  answer_.change = {};
  const std::optional<std::string> description = may_answer(offer) ? describe(offer, answer_.change) : std::nullopt;
  std::optional<KnownReply> known = description ? look_up(*description) : std::nullopt;
  if (!known) return false;
  const analysis::Plan& plan = offer.plan();
  answer_.reply = std::move(*known);
  if (plan.session.kind == LocalKind::found_rows)
    answer_.change.returned = {std::to_string(offer.request.local->found_rows.value_or(0))};
  answer_.undoes_settings = plan.effects.may_roll_back || client_.transaction->status().has_failed() ||
                            client_.tracker.transaction_changes() == SettingChange::Lasts::transaction;
  return true;
}

void LocalAnswers::answered_locally(const Statement& statement, LocalOutcome outcome) {
  const analysis::Plan& plan = statement.planned->plan;
  Transaction& transaction = *client_.transaction;
  DeferredStatements& queue = client_.server.deferred();
  Deferred deferred{Deferred::Kind::transient, std::move(outcome.messages), statement.planned, client_.worker.now};
  const bool commits = plan.effects.may_commit && !transaction.status().has_failed();
  const bool ends_on_server =
      plan.session.kind == LocalKind::end && !queue.has_transaction() && !transaction.status().is_surely_idle();
  const State& state = client_.state();
  transaction.skipped(plan, state);
  client_.tracker.expect(outcome.syntax);
  switch (plan.session.kind) {
    case LocalKind::begin: queue.begin(std::move(deferred)); break;
    case LocalKind::transaction_mode: queue.add(std::move(deferred)); break;
    case LocalKind::setting: apply_setting(plan, std::move(deferred), outcome.status); break;
    case LocalKind::end:
      client_.tracker.sent(plan.effects);
      client_.tracker.ready(outcome.status, true);
      ends_on_server ? queue.add(std::move(deferred)) : queue.end(std::move(deferred), commits, client_.backend.engine);
      break;
    default: break;
  }
  transaction.ready(outcome.status, true);
  answer_ = {};
  // The snapshot and the locks of a transaction that only read are given up at once, but nobody waits for that.
  if (ends_on_server) client_.server.acquire(nullptr, ServerConnection::Host::primary);
  client_.server.answered_locally(plan);
}

void LocalAnswers::apply_setting(const analysis::Plan& plan, Deferred deferred, ServerStatus status) {
  StateTracker& tracker = client_.tracker;
  const SettingChange& change = answer_.change;
  const bool only_releases = plan.session.releases_objects && plan.session.assignments.empty();
  if (only_releases || is_idle_reset(change, tracker)) return;
  deferred.kind = kind_of_setting(change);
  deferred.before = {tracker.place(), client_.transaction->status().autocommit};
  deferred.replaces = change.replaces;
  NamedSettings named = tracker.sent(change, !status.is_surely_idle());
  tracker.answered(plan, Verdict::succeeded, std::nullopt);
  tracker.ready(status, true);
  tracker.arrived(change, std::move(named), answer_.reply.path);

  DeferredStatements& queue = client_.server.deferred();
  if (deferred.kind == Deferred::Kind::setting)
    return queue.add_setting(std::move(deferred), {tracker.place(), status.autocommit});
  deferred.kind == Deferred::Kind::assignment ? queue.add_assignment(std::move(deferred))
                                              : queue.add(std::move(deferred));
}

Deferred::Kind LocalAnswers::kind_of_setting(const SettingChange& change) const {
  if (client_.backend.engine == Engine::mysql) return Deferred::Kind::setting;
  if (client_.transaction->status().is_surely_idle()) {
    if (!change.replaces.empty()) return Deferred::Kind::assignment;
    return change.custom.empty() && !change.names_application ? Deferred::Kind::setting : Deferred::Kind::lasting;
  }
  // Once a custom setting has been set, it exists for good.
  const auto is_new = [this](const SettingChange::Custom& each) {
    const NamedSettings& named = client_.tracker.named();
    const std::string* const text = named.find(each.name);
    return named.source_of(each.name) != NamedSettings::Value::Source::reset && (text == nullptr || text->empty());
  };
  if (std::ranges::any_of(change.custom, is_new)) return Deferred::Kind::lasting;
  return change.lasts == SettingChange::Lasts::transaction ? Deferred::Kind::transient : Deferred::Kind::committable;
}

std::shared_ptr<Recording> LocalAnswers::sent(const Offer& offer, bool is_first) {
  const analysis::Plan& plan = offer.plan();
  arrival_.reset();
  may_hold_objects_ |= plan.effects.pins.any();
  SettingChange change;
  // The modes that wait for a transaction would show in the reply.
  const bool may_record = is_first && offer.request.local != nullptr && !client_.transaction->awaits_begin();
  const std::optional<std::string> description = may_record ? describe(offer, change) : std::nullopt;
  std::shared_ptr<Recording> recording = description ? record(offer, *description) : nullptr;
  if (!recording || plan.session.kind != LocalKind::setting) {
    if (plan.effects.sets_any) note_created_settings(offer);
    client_.tracker.sent(plan.effects);
    return recording;
  }
  if (is_idle_reset(change, client_.tracker)) change = {.is_lone_reset = true};
  NamedSettings named = client_.tracker.sent(change, client_.transaction->surely_open());
  arrival_ = std::make_unique<Arrival>(Arrival{recording, std::move(change), std::move(named)});
  return recording;
}

void LocalAnswers::note_created_settings(const Offer& offer) {
  const std::optional<SettingChange> change =
      offer.plan().session.kind == LocalKind::setting ? change_of(offer) : std::nullopt;
  change ? client_.tracker.created().add(*change) : client_.tracker.created().add_unnamed();
}

void LocalAnswers::answered(const InFlightStatement& statement, Verdict verdict) {
  if (!statement.recording || verdict != Verdict::succeeded) return;
  if (arrival_ && arrival_->recording == statement.recording) {
    arrival_->has_succeeded = true;
  } else if (statement.planned->plan.session.kind != LocalKind::setting) {
    store(*statement.recording);
  }
}

void LocalAnswers::reported(std::string_view message) {
  if (arrival_) arrival_->recording->add_report(message);
}

void LocalAnswers::ready(ServerStatus status, bool drained) {
  const std::unique_ptr<Arrival> arrival = std::move(arrival_);
  if (!arrival || !arrival->has_succeeded || !drained || status.has_failed() || !status.certain) return;
  const Fingerprint path =
      arrival->recording->store(client_.backend.graph.replies, client_.backend.versions, client_.worker.now);
  if (path != Fingerprint()) client_.tracker.arrived(arrival->change, std::move(arrival->named), path);
}

cache::EntryPtr LocalAnswers::find_preparation(const Offer& offer, std::shared_ptr<Recording>& recording) {
  const analysis::Plan& plan = offer.plan();
  const bool is_cached = offer.planned().refusal() == analysis::Reason::none && client_.state().known;
  if ((!is_cached && plan.session.kind == LocalKind::other) || !is_enabled(offer)) return nullptr;
  if (client_.is_doubtful(plan, offer.now.stamp) || client_.commits.uncommitted().change) return nullptr;
  const std::string description = offer.request.local->form + '\0' + offer.statement.scan.key;
  // MySQL prepares it in the database of this moment, and no command goes back to having none.
  const bool has_database = client_.backend.engine == Engine::postgres || !plan.is_read ||
                            (client_.state().known && !client_.state().database.empty());
  const bool may_wait = offer.request.local->may_answer && !may_hold_objects_ && has_database &&
                        client_.transaction->may_skip_preparation(plan, client_.state());
  if (const std::optional<KnownReply> known = may_wait ? look_up(description) : std::nullopt) return known->entry;
  recording = record(offer, description, plan.definitions);
  return nullptr;
}

void LocalAnswers::store(Recording& recording) {
  recording.store(client_.backend.graph.replies, client_.backend.versions, client_.worker.now);
}

}  // namespace cistern::policy
