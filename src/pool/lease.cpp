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

void PoolLease::open(const Account& account, Secret secret, std::shared_ptr<const Settings> settings, bool yields) {
  start_over(nullptr);
  registration().set_user(account.user);
  request_ = {logins_.account_states.find(account), std::make_shared<const Secret>(std::move(secret)),
              std::move(settings), yields};
  request_.account_state->secret.set(request_.secret);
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
  request_.last_checkout = use_.sequence_checkout = 0;
  deferred() = {};
  pin_ = {};
  settings_ = {};
}

std::shared_ptr<const LoginResult> PoolLease::known_login() const {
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
}

void PoolLease::checkout_refused(Refusal refusal) {
  assert(is_acquiring());
  phase_ = Phase::detached;
  refusal_ = std::move(refusal);
}

void PoolLease::pin(analysis::PinReason reason) {
  pin_.add(reason);
  if (is_attached() && analysis::release_of(reason) == analysis::Release::disconnect) connection_->reusable = false;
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

void PoolLease::sent(const analysis::Plan& plan) {
  assert(is_attached());
  const analysis::Effects& effects = plan.effects;
  if (connection_->flavour == Flavour::postgres ? effects.reads_last_id : effects.counts_rows)
    request_.account_state->asks_about_last_statement = true;
  if (!effects.reads_diagnostics) {
    use_.same_connection = true;
    use_.linger = Linger::no;
  }
  if (effects.pin != analysis::PinReason::unknown_code) pin(effects.pin);
  if (!settings_.sent(plan, *connection_)) pin(analysis::PinReason::settings);
}

void PoolLease::answered(const analysis::Plan& plan, policy::Verdict verdict) {
  assert(is_attached());
  const analysis::Effects& effects = plan.effects;
  const bool succeeded = verdict == policy::Verdict::succeeded;
  if (effects.pin == analysis::PinReason::unknown_code && may_have_run_unknown_code(plan, verdict)) pin(effects.pin);
  if (effects.private_view || analysis::writes_or_redefines(plan) || effects.moves_sequence) {
    use_.wrote = true;
    linger(request_.account_state->asks_about_last_statement ? Linger::regardless : Linger::unless_wanted);
  }
  // Settings often come in a row, and then need to be read only once.
  if (settings_.are_unsaved() && !plan.is_read) linger(Linger::unless_wanted);
  if (!settings_.answered(plan, succeeded, *connection_)) pin(analysis::PinReason::settings);
  if (succeeded) pin_.release_by(effects);
}

void PoolLease::answered_locally(const analysis::Plan& plan) {
  if (plan.session.kind == analysis::SessionStatement::Kind::setting)
    settings_.note_names(plan.effects, request_.account_state->login.get()->flavour);
  fold_deferred();
}

void PoolLease::fold_deferred() {
  if (phase_ != Phase::detached || deferred().empty() || deferred().has_transaction()) return;
  std::optional<Settings> known = known_settings();
  if (!known) return;
  deferred().take();
  keep_settings(std::move(*known));
}

std::optional<Settings> PoolLease::known_settings() const {
  std::optional<SettingsKey> wanted = settings_key();
  const auto known = wanted ? worker_.backend.graph.portable_settings.find(wanted->key, worker_.now) : std::nullopt;
  if (!known) return std::nullopt;
  Settings settings = std::move(wanted->own);
  std::erase_if(settings, [](const auto& each) { return each.first == "application_name" && each.second.empty(); });
  settings.insert((*known)->begin(), (*known)->end());
  return settings;
}

void PoolLease::remember(Settings settings) const {
  std::optional<SettingsKey> key = deferred().empty() && !has_old_privileges() ? settings_key() : std::nullopt;
  if (!key) return;
  std::erase_if(settings, [&](const auto& each) { return key->own.contains(each.first); });
  std::size_t bytes = 0;
  for (const auto& [name, value] : settings) bytes += sizeof(Settings::value_type) + name.size() + value.size();
  worker_.backend.graph.portable_settings.put(
      std::move(key->key), std::make_shared<const Settings>(std::move(settings)), bytes, worker_.now);
}

void PoolLease::keep_settings(Settings settings) {
  request_.settings = settings.empty() ? nullptr : std::make_shared<const Settings>(std::move(settings));
  if (is_attached()) connection_->settings = request_.settings;
}

bool PoolLease::has_old_privileges() const {
  return is_attached() && !worker_.backend.versions.unstamped_since(invalidation::all_definitions, connection_->opened);
}

void PoolLease::lost() {
  assert(can_be_lost());
  detach();
  connection_left();
}

bool PoolLease::awaits_release() const { return is_attached() && is_quiet() && !holds_connection() && !pin_.is_set(); }

bool PoolLease::handle_interrupts() {
  const ClientKeys::Interrupt interrupt = registration_ ? registration_->take_interrupt() : ClientKeys::Interrupt::none;
  if (interrupt == ClientKeys::Interrupt::none) return false;
  if (phase_ == Phase::attached && !is_quiet() && !std::exchange(interrupting_, true)) {
    // Nothing shows when the server has acted on it, so it could hit the next client's statement.
    connection_->reusable = false;
    pool_.interrupt(request_);
  }
  return interrupt == ClientKeys::Interrupt::kill;
}

bool PoolLease::user_was_removed() const {
  return request_.account_state && !logins_.users()->contains(request_.account_state->account.user);
}

void PoolLease::linger(Linger how) {
  use_.linger = std::max(use_.linger, how);
  use_.linger_until = worker_.now + longest_linger;
}

void PoolLease::settings_saved(std::optional<Settings> settings) {
  settings_.saved();
  if (!settings) return pin(analysis::PinReason::settings);
  remember(*settings);
  keep_settings(std::move(*settings));
}

void PoolLease::give_back() {
  detach();
  pool_.give_back();
}

bool PoolLease::claim_sequences() {
  const bool foreign = connection_->sequence_checkout != 0 && connection_->sequence_checkout != use_.sequence_checkout;
  connection_->sequence_checkout = use_.sequence_checkout = request_.last_checkout;
  return foreign;
}

ClientKeys::Registration& PoolLease::registration() {
  if (!registration_)
    registration_ = std::make_unique<ClientKeys::Registration>(logins_.client_keys, worker_.backend.engine, waker_);
  return *registration_;
}

bool PoolLease::release(Client client) {
  if (!is_quiet()) return false;
  phase_ = Phase::attached;
  if (settings_.are_unsaved() && deferred().empty() && !holds_connection()) {
    if (std::optional<Settings> known = known_settings()) {
      settings_.saved();
      keep_settings(std::move(*known));
    }
  }
  if (client == Client::staying && (holds_connection() || wants_to_keep_connection())) return false;
  if (client == Client::leaving && (holds_connection() || pin_.is_set())) connection_->reusable = false;
  const bool state_matters = client == Client::staying || connection_->reusable;
  if (state_matters && save_session_state()) {
    phase_ = Phase::saving_state;
    return false;
  }
  give_back();
  connection_left();
  fold_deferred();
  return true;
}

bool PoolLease::wants_to_keep_connection() {
  if (pin_.is_set() || interrupting_) return true;
  if (connection_->is_replica || use_.linger == Linger::no || worker_.now >= use_.linger_until) return false;
  return use_.linger == Linger::regardless || pool_.may_linger();
}

void PoolLease::detach() {
  // Until here it has read from the primary, and so has seen its own writes.
  if (std::exchange(use_.wrote, false)) use_.last_write = worker_.now;
  connection_ = nullptr;
  phase_ = Phase::detached;
}

}  // namespace cistern::pool
