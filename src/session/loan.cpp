#include "session/loan.hpp"

#include "session/mysql/settings.hpp"

namespace cistern::session {
namespace {

constexpr std::chrono::seconds longest_linger{1};
constexpr std::size_t max_names = 128;

std::string_view name_of(sql::Tie tie) {
  using enum sql::Tie;
  switch (tie) {
    case none: return {};
    case temporary_object: return "temporary_table";
    case listen: return "listen";
    case named_lock: return "named_lock";
    case user_variable: return "user_variable";
    case held_cursor: return "held_cursor";
    case prepared_statement: return "prepared_statement";
    case table_lock:
    case read_lock:
    case server_lock: return "table_lock";
    case connection_id: return "connection_id";
    case unknown_code: return "unknown_code";
    case settings: return "settings";
    case other: break;
  }
  return "other";
}

std::uint64_t new_turn() {
  static std::atomic<std::uint64_t> threads{0};
  thread_local std::uint64_t last = ++threads << 48U;
  return ++last;
}

}  // namespace

Loan::Loan(Desk& desk, Transport& transport, Want want, SetUp set_up)
    : desk_(desk), transport_(transport), want_(std::move(want)), set_up_(std::move(set_up)) {}

Loan::Outcome Loan::obtain(const Statement* statement, bool replica_will_do) {
  if (line_ == nullptr && !borrowing_ && !refusal_) {
    want_.replica_since = replica_will_do ? std::optional(last_write_) : std::nullopt;
    Line* const line = transport_.borrow(want_);
    line != nullptr ? lend(*line) : void(borrowing_ = true);
  }
  if (refusal_) return Outcome::refused;
  // A replica's line is given back when it has answered, and the session goes on from there.
  if (line_ == nullptr || interrupting_ || (line_->is_replica && !replica_will_do)) return Outcome::waiting;
  const bool ready = statement == nullptr || set_up_(*statement);
  if (refusal_) return Outcome::refused;
  return ready ? Outcome::ready : Outcome::waiting;
}

void Loan::lend(Line& line) {
  borrowing_ = false;
  line_ = &line;
  unbroken_ = unbroken_ && line.last_turn == want_.last_turn;
  line.last_turn = want_.last_turn = new_turn();
  line.settings = want_.settings;
}

void Loan::refuse(Refusal refusal) {
  borrowing_ = false;
  refusal_ = std::move(refusal);
}

void Loan::interrupt() {
  if (line_ == nullptr || std::exchange(interrupting_, true)) return;
  // Nothing shows when the server has acted on it.
  line_->spoiled = true;
  transport_.interrupt(want_);
}

void Loan::sent(const sql::Plan& plan) {
  const sql::Effects& effects = plan.effects;
  const bool mysql = desk_.backend.engine == Engine::mysql;
  if (mysql ? effects.counts_rows : effects.reads_last_id) want_.profile->reads_leftovers = true;
  if (!effects.reads_diagnostics) {
    unbroken_ = true;
    linger_until_ = {};
    linger_needed_ = false;
  }
  pin(effects.ties);
  if (effects.state == sql::StateChange::unknowable) pin(sql::Tie::unknown_code);

  const bool as_after_reset = !want_.settings && !unexported_ && line_->reset_loss == ResetLoss::nothing;
  if (effects.state == sql::StateChange::reset && as_after_reset) return;
  unexported_ = unexported_ || effects.state != sql::StateChange::none || !effects.sets.empty() ||
                effects.sets_application_name || (mysql && plan.change && plan.change->anything);
  if (!mysql) note_names(plan);
}

void Loan::answered(const sql::Plan& plan, bool succeeded) {
  const sql::Effects& effects = plan.effects;
  const bool mysql = desk_.backend.engine == Engine::mysql;
  const bool writes = effects.private_view || !plan.table_writes.empty() || plan.change || effects.moves_sequence;
  wrote_ = wrote_ || writes;
  if (writes || (unexported_ && !plan.is_read)) linger(writes && want_.profile->reads_leftovers);
  if (effects.calculates_found_rows) linger(true);
  // A lone SET that fails has set nothing, and may name a variable that there is not.
  if (mysql && (succeeded || !plan.user_code.empty() || plan.bypass == sql::Reason::several_statements))
    note_names(plan);
  if (!succeeded || effects.ties != sql::Tie::none) return;
  // Pools send DISCARD ALL to get their connection back, so it ends every pin. `pin` has kept the line from others.
  if (effects.releases == sql::Release::discard_all || effects.releases >= sql::release_of(pinned_))
    pinned_ = sql::Tie::none;
}

void Loan::linger(bool needed) {
  linger_until_ = desk_.now + longest_linger;
  linger_needed_ = linger_needed_ || needed;
}

void Loan::pin(sql::Tie reason) {
  pinned_ = sql::longer_lasting(pinned_, reason);
  if (line_ != nullptr && sql::release_of(reason) == sql::Release::disconnect) line_->spoiled = true;
}

std::string_view Loan::pin_name() const { return name_of(pinned_); }

void Loan::start_over(std::shared_ptr<const Settings> settings) {
  if (line_ != nullptr) {
    line_->spoiled = true;
    give_back();
  }
  want_.settings = std::move(settings);
  want_.last_turn = sequence_turn_ = 0;
  names_.clear();
  pinned_ = sql::Tie::none;
  unexported_ = false;
}

bool Loan::keeps_line() {
  if (is_pinned() || interrupting_) return true;
  return !line_->is_replica && desk_.now < linger_until_ && (linger_needed_ || transport_.may_linger());
}

void Loan::exported(std::optional<Settings> settings) {
  unexported_ = false;
  if (!settings) return pin(sql::Tie::settings);
  line_->settings = want_.settings =
      settings->empty() ? nullptr : std::make_shared<const Settings>(std::move(*settings));
}

void Loan::give_back() {
  lose();
  transport_.give_back();
}

void Loan::lose() {
  // Until here it has read from the primary, and so has seen its own writes.
  if (std::exchange(wrote_, false)) last_write_ = desk_.now;
  line_ = nullptr;
}

bool Loan::claim_sequences() {
  const bool foreign = line_->sequence_turn != 0 && line_->sequence_turn != sequence_turn_;
  line_->sequence_turn = sequence_turn_ = want_.last_turn;
  return foreign;
}

void Loan::note_names(const sql::Plan& plan) {
  for (const std::string& name : plan.effects.sets) {
    is_plain_setting_name(name) && names_.size() < max_names ? void(names_.insert(name)) : pin(sql::Tie::settings);
  }
  if (desk_.backend.engine != Engine::mysql || plan.effects.state == sql::StateChange::none) return;
  if (plan.effects.sets_role) names_.insert(mysql::role_setting);
  if (!plan.effects.sets_transaction) return;
  const std::string prefix = line_->flavour == Flavour::mariadb ? "tx_" : "transaction_";
  names_.insert({prefix + "isolation", prefix + "read_only"});
}

}  // namespace cistern::session
