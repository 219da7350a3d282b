#include "pool/lease.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

namespace cistern::pool {
namespace {

constexpr std::chrono::seconds longest_linger{1};

std::uint64_t new_checkout_number() {
  static std::atomic<std::uint64_t> threads{0};
  thread_local std::uint64_t last = ++threads << 48U;
  return ++last;
}

}  // namespace

std::optional<UserDirectory::Answer> PoolLease::find_user(const std::string& name) {
  seeking_user_since_ = seeking_user_since_.value_or(worker_.now);
  std::optional<UserDirectory::Answer> answer = logins_.directory.find(name, *seeking_user_since_, waker_);
  if (answer) seeking_user_since_.reset();
  return answer;
}

void PoolLease::open(const Account& account, Secret secret, std::shared_ptr<const Settings> settings) {
  const bool tries_secret = logins_.needs_trial(account.user, secret);
  start_session({.account_state = logins_.account_states.find(account),
                 .secret = std::make_shared<const Secret>(std::move(secret)),
                 .settings = std::move(settings),
                 .tries_secret = tries_secret});
  if (!tries_secret) logins_.keep_secret(account.user, request_.secret);
}

bool PoolLease::open_in_background(const Account& account, std::shared_ptr<const Settings> settings, bool yields) {
  std::shared_ptr<const Secret> secret = logins_.secret_of(account.user);
  if (!secret) return false;
  start_session({logins_.account_states.find(account), std::move(secret), std::move(settings), yields});
  return true;
}

void PoolLease::start_session(CheckoutRequest request) {
  start_over(nullptr);
  request_ = std::move(request);
  registration().set_user(request_.account_state->account.user);
  interrupting_ = false;
  use_ = {};
}

void PoolLease::start_over(std::shared_ptr<const Settings> settings) {
  if (is_attached()) {
    connection_->reusable = false;
    give_back();
  }
  // A cancelled statement may have left a request for a connection with the old account or settings.
  if (std::exchange(phase_, Phase::detached) == Phase::checking_out) pool_.abandon_checkout();
  request_.settings = std::move(settings);
  request_.last_checkout = 0;
  deferred() = {};
  pins_ = Pins(worker_.backend.engine);
  settings_ = {};
}

std::shared_ptr<const LoginResult> PoolLease::known_login() const {
  if (request_.tries_secret) return nullptr;
  std::shared_ptr<const LoginResult> login = request_.account_state->login.get();
  const bool is_current =
      login && worker_.backend.versions.unstamped_since(invalidation::all_definitions, login->began);
  // A checkout has just had the server accept it, even if the definitions have changed again since.
  return is_current || is_attached() ? login : nullptr;
}

void PoolLease::checked_out(PooledConnection& connection) {
  assert(!is_attached());
  phase_ = Phase::attached;
  connection_ = &connection;
  use_.same_connection = use_.same_connection && connection.last_checkout == request_.last_checkout;
  connection.last_checkout = request_.last_checkout = new_checkout_number();
  connection.settings = request_.settings;
  if (std::exchange(request_.tries_secret, false))
    logins_.keep_secret(request_.account_state->account.user, request_.secret);
}

void PoolLease::checkout_refused(Refusal refusal) {
  assert(is_acquiring());
  phase_ = Phase::detached;
  refusal_ = std::move(refusal);
}

void PoolLease::pin(PinReason reason) {
  pins_.add(reason);
  if (is_attached() && reason == PinReason::other) connection_->reusable = false;
}

PoolLease::Availability PoolLease::attach(Host host) {
  assert(request_.account_state);
  if (phase_ == Phase::detached && !refusal_) {
    request_.replica_since = host == Host::any ? std::optional(use_.last_write) : std::nullopt;
    phase_ = Phase::checking_out;
    if (PooledConnection* const connection = pool_.check_out(request_)) checked_out(*connection);
  }
  if (refusal_) return Availability::refused;
  if (!is_attached() || interrupting_) return Availability::waiting;
  // A replica's connection is given back when it has answered, and the session goes on from there.
  return connection_->is_replica && host == Host::primary ? Availability::waiting : Availability::ready;
}

Refusal PoolLease::take_refusal() {
  assert(refusal_);
  return *std::exchange(refusal_, {});
}

void PoolLease::sent(const analysis::Plan& plan, std::span<const analysis::Parameter> parameters) {
  assert(is_attached());
  const analysis::Effects& effects = plan.effects;
  ++use_.running;
  if (!plan.is_read) ++use_.running_others;
  if (!effects.reads_diagnostics) use_.same_connection = true;
  if (!goes_on_lingering(effects)) use_.linger_until = {};
  pins_.sent(effects, parameters);
  if (!settings_.sent(plan, *connection_)) pin(PinReason::settings);
}

void PoolLease::answered(const analysis::Plan& plan, policy::Verdict verdict, std::uint32_t results) {
  assert(is_attached());
  const analysis::Effects& effects = plan.effects;
  --use_.running;
  if (!plan.is_read) --use_.running_others;
  const bool wrote = effects.private_view || analysis::writes_or_redefines(plan) || effects.moves_sequence;
  use_.wrote |= wrote;
  // Settings often come in a row, and a lock is soon released. Then the server needs to be asked only once.
  if (wrote || effects.pins.any() || (settings_.are_unsaved() && (!plan.is_read || !effects.assigns.empty()))) linger();
  if (!settings_.answered(plan, verdict, *connection_)) pin(PinReason::settings);
  const PinReasons made = pins_made_by(plan, verdict, results);
  // No reset is known to undo these.
  if (made.has(PinReason::other) || made.has(PinReason::unknown_code)) connection_->reusable = false;
  pins_.answered(effects, made, verdict);
  // A rollback would undo it.
  if (verdict == policy::Verdict::succeeded && !holds_connection()) pins_.release_if_drivers_reset(effects);
}

// Every client that writes during a migration may come here, so a pin for each would exhaust the pool.
void PoolLease::ran_new_code() {
  use_.ran_new_code = true;
  settings_.mark_unsaved();
  if (worker_.backend.engine == Engine::postgres) pins_.suspect_listed();
  // Neither server can list all that the code may have left.
  connection_->reusable = false;
}

// No cached read uses a user variable, so their values need not reach a job.
policy::PortableSession PoolLease::describe_session() const {
  const auto is_user_variable = [](const auto& setting) { return setting.first.starts_with('@'); };
  std::shared_ptr<const Settings> settings = request_.settings;
  if (settings && std::ranges::any_of(*settings, is_user_variable)) {
    Settings others = *settings;
    std::erase_if(others, is_user_variable);
    settings = others.empty() ? nullptr : std::make_shared<const Settings>(std::move(others));
  }
  return {request_.account_state->account, std::move(settings)};
}

void PoolLease::answered_locally(const analysis::Plan& plan) {
  if (plan.session.kind == analysis::SessionStatement::Kind::setting)
    settings_.note_names(plan.effects, request_.account_state->login.get()->flavour);
  fold_deferred();
}

void PoolLease::fold_deferred() {
  if (phase_ != Phase::detached || deferred().empty() || deferred().has_transaction()) return;
  std::shared_ptr<const Settings> known = known_settings();
  if (!known) return;
  deferred().take();
  keep_settings(std::move(known));
}

std::shared_ptr<const Settings> PoolLease::known_settings() const {
  std::optional<SettingsKey> wanted = settings_key();
  const auto known = wanted ? worker_.backend.graph.portable_settings.find(wanted->key, worker_.now) : std::nullopt;
  if (!known) return nullptr;
  if (wanted->own.empty()) return *known;
  Settings settings = std::move(wanted->own);
  settings.insert((*known)->begin(), (*known)->end());
  return std::make_shared<const Settings>(std::move(settings));
}

void PoolLease::remember(Settings settings) const {
  std::optional<SettingsKey> key = deferred().empty() && !has_old_privileges() ? settings_key() : std::nullopt;
  if (!key) return;
  std::erase_if(settings,
                [&](const auto& each) { return key->own.contains(each.first) || each.first == "application_name"; });
  std::size_t bytes = 0;
  for (const auto& [name, value] : settings) bytes += sizeof(Settings::value_type) + name.size() + value.size();
  worker_.backend.graph.portable_settings.put(
      std::move(key->key), std::make_shared<const Settings>(std::move(settings)), bytes, worker_.now);
}

void PoolLease::keep_settings(std::shared_ptr<const Settings> settings) {
  request_.settings = settings->empty() ? nullptr : std::move(settings);
  if (is_attached()) connection_->settings = request_.settings;
}

bool PoolLease::has_old_privileges() const {
  return is_attached() && !worker_.backend.versions.unstamped_since(invalidation::all_definitions, connection_->opened);
}

void PoolLease::lost() {
  assert(can_be_lost());
  detach();
  note_departure();
}

void PoolLease::note_departure() {
  connection_left();
  if (std::exchange(use_.ran_new_code, false)) settings_lost();
}

bool PoolLease::awaits_release() const {
  return is_attached() && is_quiet() && !holds_connection() && (!pins_.any() || pins_.doubts().any());
}

bool PoolLease::handle_interrupts() {
  const ClientKeys::Interrupt asked = registration_ ? registration_->take_interrupt() : ClientKeys::Interrupt::none;
  if (asked == ClientKeys::Interrupt::none) return false;
  interrupt();
  return asked == ClientKeys::Interrupt::kill;
}

void PoolLease::interrupt() {
  if (phase_ != Phase::attached || is_quiet() || std::exchange(interrupting_, true)) return;
  // Nothing shows when the server has acted on it, so it could hit the next client's statement.
  connection_->reusable = false;
  pool_.interrupt(request_);
}

bool PoolLease::user_was_removed() const {
  return request_.account_state && logins_.directory.has_removed(request_.account_state->account.user);
}

std::string_view PoolLease::pin_reason() const {
  return !pins_.any() && is_attached() && awaits_begin() ? name_of(PinReason::next_transaction) : pins_.name();
}

void PoolLease::linger() { use_.linger_until = worker_.now + longest_linger; }

void PoolLease::settings_saved(std::optional<Settings> settings, PinReason otherwise) {
  settings_.saved();
  if (!settings) return pin(otherwise);
  remember(*settings);
  keep_settings(std::make_shared<const Settings>(std::move(*settings)));
}

void PoolLease::give_back() {
  detach();
  pool_.give_back();
}

ClientKeys::Registration& PoolLease::registration() {
  if (!registration_)
    registration_ = std::make_unique<ClientKeys::Registration>(logins_.client_keys, worker_.backend.engine, waker_);
  return *registration_;
}

bool PoolLease::release(Client client) {
  if (!is_quiet()) return false;
  const bool stays = client == Client::staying;
  const auto wait_for_answer = [this] {
    phase_ = Phase::saving_state;
    return false;
  };
  phase_ = Phase::attached;
  report_pin();
  if (holds_connection()) {
    if (stays) return false;
    connection_->reusable = false;
  }
  const bool state_matters = stays || connection_->reusable;
  if (state_matters && complete_statement()) return wait_for_answer();
  if (settings_.are_unsaved() && deferred().empty() && !holds_connection()) {
    if (std::shared_ptr<const Settings> known = known_settings()) {
      settings_.saved();
      keep_settings(std::move(known));
    }
  }
  if (stays && interrupting_) return false;
  if (state_matters && pins_.doubts().any() && (!stays || pins_.expects_release() || !lingers())) {
    ask_about_pins();
    return wait_for_answer();
  }
  if (stays && (pins_.any() || lingers())) return false;
  if (pins_.any()) connection_->reusable = false;
  if ((stays || connection_->reusable) && save_session_state()) return wait_for_answer();
  give_back();
  note_departure();
  fold_deferred();
  return true;
}

bool PoolLease::lingers() { return !connection_->is_replica && worker_.now < use_.linger_until && pool_.may_linger(); }

// One that the server has yet to confirm is about to be asked for, if anybody waits.
void PoolLease::report_pin() {
  const std::string_view reason = pins_.doubts().any() ? reported_pin_ : pin_reason();
  if (std::exchange(reported_pin_, reason) != reason) pool_.set_pinned(reason);
}

void PoolLease::detach() {
  // Until here it has read from the primary, and so has seen its own writes.
  if (std::exchange(use_.wrote, false)) use_.last_write = worker_.now;
  reported_pin_ = {};
  connection_ = nullptr;
  phase_ = Phase::detached;
}

}  // namespace cistern::pool
