#include <algorithm>

#include "protocol/mysql/answers.hpp"
#include "session/mysql/session.hpp"
#include "session/mysql/settings.hpp"

namespace cistern::session::mysql {
namespace {

using Shape = wire::Reply::Shape;
using wire::Command;

// The settings by which the server reads a statement when it prepares it.
struct Meaning {
  explicit Meaning(const State& state) {
    protocol::Reader reader(state.meaning_text);
    database = reader.c_string();
    reader.c_string();
    assignments = "SET character_set_client = " + to_literal(reader.c_string());
    assignments += ", sql_mode = " + to_literal(reader.c_string());
    assignments += ", collation_connection = " + to_literal(reader.c_string());
  }

  std::string database;
  std::string assignments;
};

}  // namespace

bool MysqlSession::is_quiet() const {
  return reply_.done() && server_left_ == 0 && !uploading_ &&
         !((client_left_ > 0 || client_continues_) && client_rest_sent_);
}

bool MysqlSession::holds_line() const {
  return (status_certain_ && (status_ & wire::status::in_transaction) != 0) || !leftovers_->holding.empty() ||
         (policy() != nullptr && policy()->transaction().is_foreseen());
}

bool MysqlSession::tidy() {
  const auto ask = [this](std::string_view sql, Purpose purpose) {
    inject(wire::encode_query(sql, capabilities_), purpose);
    return true;
  };
  // This also shows whether an error has ended the transaction.
  if (has_diagnostics_ || !status_certain_) {
    leftovers_->warnings.clear();
    return ask("SHOW WARNINGS", Purpose::save_warnings);
  }
  if (leftovers_->last_id_on_line)
    return ask("SELECT CAST(LAST_INSERT_ID() AS BINARY), LAST_INSERT_ID(0) LIMIT 1", Purpose::export_last_id);
  return loan()->must_export() && ask(export_query(loan()->names()), Purpose::export_settings);
}

void MysqlSession::line_left() {
  leftovers_->last_id_on_line = leftovers_->last_id_given = false;
  has_diagnostics_ = false;
}

bool MysqlSession::set_up(const Statement& statement) {
  const sql::Plan& plan = statement.planned->plan;
  Leftovers& leftovers = *leftovers_;
  if (executing_ != nullptr && find_on_line(*executing_) == nullptr) {
    prepare_again(*executing_);
    return false;
  }
  if (policy()->is_followed() && !plan.effects.reads_found_rows && ask_for_gtids(plan)) return false;
  // Setting it to zero shows only on a line that had the old value.
  const bool may_read_id = plan.effects.reads_last_id || plan.effects.moves_sequence;
  if (may_read_id && leftovers.last_id != 0 && !std::exchange(leftovers.last_id_given, true)) {
    leftovers.last_id_on_line = true;
    inject(wire::encode_query("DO IF(LAST_INSERT_ID(), 0, LAST_INSERT_ID(" + std::to_string(leftovers.last_id) + "))",
                              capabilities_));
    return false;
  }
  return !(plan.effects.reads_found_rows || plan.effects.reads_diagnostics) || set_up_diagnostics(plan);
}

bool MysqlSession::set_up_diagnostics(const sql::Plan& plan) {
  Leftovers& leftovers = *leftovers_;
  const bool after_hit = unseen_.found_rows && (plan.effects.reads_found_rows || unseen_.last_statement);
  const bool counts_rows = plan.effects.counts_rows;
  const bool intact = loan()->unbroken() && !(leftovers.overwritten && (counts_rows || plan.effects.reads_found_rows));
  if (leftovers.replayed || (intact && !after_hit)) return true;
  const bool lost_count = plan.effects.reads_found_rows && !unseen_.found_rows && !leftovers.found_rows &&
                          plan.bypass != sql::Reason::not_understood;
  if (lost_count || (!unseen_.last_statement && plan.effects.reads_diagnostics &&
                     (counts_rows ? leftovers.wrote_last : !leftovers.warnings.empty()))) {
    loan()->want().profile->reads_leftovers = true;
    loan()->refuse_statement({"HY000", 1105,
                              "Cistern: the server connection of the last statement has been lent to another client; "
                              "ask inside a transaction"});
    return false;
  }
  replay_hits();
  leftovers.replayed = true;
  return false;
}

// Returns nothing if the statement is for the policy.
std::optional<Session::Step> MysqlSession::answer_alone(const wire::Packet& packet, Statement& statement) {
  Leftovers& leftovers = *leftovers_;
  if (!leftovers.chore_error.empty()) {
    policy()->withdraw();
    write(std::exchange(leftovers.chore_error, {}));
    return pass(packet, false);
  }
  const sql::Plan& plan = policy()->plan(statement);
  if (plan.effects.kills) return kill(packet, *plan.effects.kills, !plan.effects.kills_query);
  if (leftovers.warnings.empty() || executing_ != nullptr || !plan.effects.shows_warnings) return std::nullopt;
  to_client().append(leftovers.warnings);
  return Step{packet.size};
}

// Returns nothing for an id that is not one of Cistern's.
std::optional<Session::Step> MysqlSession::kill(const wire::Packet& packet, std::uint64_t id, bool whole) {
  const std::string key = std::to_string(id);
  const Logins::Reach reach =
      loan() != nullptr ? logins()->interrupt(key, &identity_.user, whole) : Logins::Reach::unknown;
  if (reach == Logins::Reach::unknown) return std::nullopt;
  if (reach == Logins::Reach::denied) return fail_alone(packet, {"HY000", 1095, "You are not owner of thread " + key});
  desk().backend.waiters.cancel(key);
  write(wire::ok_payload(status_ & wire::status::of_connection));
  return Step{packet.size};
}

Session::Step MysqlSession::fail_alone(const wire::Packet& packet, const Refusal& refusal) {
  // The answer follows the last packet of the command, which is the first unless it fills one.
  next_sequence_ = packet.sequence + (packet.continues() ? 2 : 1);
  to_client().append(encode_refusal(refusal));
  if (static_cast<Command>(packet.marker()) == Command::prepare) last_prepared_ = 0;
  return pass(packet, false);
}

Line::Prepared* MysqlSession::find_on_line(Prepared& prepared) {
  // A cursor and long data belong to the server's statement, and so does a reading of it under other settings.
  const bool alone = prepared.shared_key == 0 || leftovers_->holding.contains(prepared.id) || prepared.wants_own ||
                     prepared.statement.origin->outdated;
  leftovers_->placing = alone ? prepared.own_key : prepared.shared_key;
  return loan()->line()->find(leftovers_->placing, prepared.shared_key);
}

// The server fixes a statement's database and modes when it prepares it, so it must get the same as the first time.
void MysqlSession::prepare_again(Prepared& prepared) {
  const State& now = policy()->state();
  const State& then = *prepared.statement.origin->state;
  if (!now.known && then.known && !std::exchange(leftovers_->probed, true)) {
    inject(wire::encode_query(policy()->start_probe(), capabilities_), Purpose::probe);
    return;
  }
  leftovers_->probed = false;
  auto& chores = leftovers_->chores;
  const auto set = [&](const State& state) {
    if (!now.known || !then.known || now.meaning == then.meaning) return;
    const Meaning meaning(state);
    chores.emplace_back(wire::encode_query(meaning.assignments, capabilities_), Purpose::chore);
    if (now.database != then.database && !now.database.empty() && !then.database.empty())
      chores.emplace_back(wire::encode(Command::init_db, meaning.database), Purpose::chore);
  };
  set(now);
  chores.emplace_back(wire::encode(Command::prepare, prepared.text), Purpose::prepare_again);
  set(then);
  next_chore();
}

void MysqlSession::next_chore() {
  auto& chores = leftovers_->chores;
  if (!chores.empty() && chores.back().second == Purpose::prepare_again && !leftovers_->chore_error.empty())
    chores.pop_back();
  if (chores.empty()) return;
  inject(chores.back().first, chores.back().second);
  chores.pop_back();
}

void MysqlSession::place(std::uint64_t key, std::uint32_t id) {
  Line& line = *loan()->line();
  // One that is in use is not the oldest, and has a key of its own.
  for (const std::uint32_t held : leftovers_->holding) line.find(prepared_.at(held)->own_key, 0);
  if (const auto old = line.evict_for(key)) {
    std::string argument;
    protocol::put_little_endian(argument, *old, 4);
    send(wire::encode(Command::close, argument));
  }
  line.statements[key] = {id, ++line.clock};
}

// Sends a command that names a statement.
Session::Step MysqlSession::pass_on_line(const wire::Packet& packet, Prepared* prepared) {
  if (loan() == nullptr) return pass(packet);
  if (prepared->has_cursor || prepared->has_long_data) leftovers_->holding.insert(prepared->id);
  const Line::Prepared* const found = find_on_line(*prepared);
  std::string head(packet.bytes.substr(0, wire::header_size + 1));
  protocol::put_little_endian(head, found != nullptr ? found->id : 0, 4);
  send(head);
  send(packet.bytes.substr(head.size()));
  const Step step = pass(packet, false);
  client_rest_sent_ = true;
  return step;
}

Session::Step MysqlSession::on_pooled_statement_command(const wire::Packet& packet, Prepared* prepared) {
  const auto command = static_cast<Command>(packet.marker());
  const bool held = prepared != nullptr && leftovers_->holding.contains(prepared->id);
  executing_ = prepared;
  if (command == Command::close) {
    if (held) pass_on_line(packet, prepared);
    if (held) loan()->line()->statements.erase(prepared->own_key);
    if (held) leftovers_->holding.erase(prepared->id);
    return pass(packet, false);
  }
  if (command == Command::send_long_data) {
    if (prepared == nullptr || !leftovers_->chore_error.empty()) return pass(packet, false);
    const Loan::Outcome outcome = loan()->obtain(nullptr);
    if (outcome == Loan::Outcome::refused) end_with(loan()->take_refusal());
    if (outcome != Loan::Outcome::ready) return stalled;
    prepared->wants_own = prepared->has_long_data = true;
    if (find_on_line(*prepared) != nullptr) return pass_on_line(packet, prepared);
    prepare_again(*prepared);
    return stalled;
  }
  if (prepared == nullptr) return fail_alone(packet, {"HY000", 1243, "Unknown prepared statement handler"});
  if (held) {
    expect(command == Command::fetch ? Shape::rows : Shape::results, Purpose::plain);
    return pass_on_line(packet, prepared);
  }
  if (command == Command::fetch) return fail_alone(packet, {"HY000", 1421, "The statement has no open cursor"});
  write(wire::ok_payload(status_ & wire::status::of_connection));
  return pass(packet, false);
}

void MysqlSession::note_leftovers(bool succeeded) {
  Leftovers& leftovers = *leftovers_;
  const sql::Plan& plan = ticket_.planned->plan;
  leftovers.overwritten = leftovers.replayed = false;
  leftovers.wrote_last = !reply_.had_result_set() || !succeeded;
  if (has_found_rows(succeeded)) {
    const std::uint64_t rows = ticket_.traffic.rows;
    const bool counted = plan.is_read && !plan.effects.calculates_found_rows && (rows > 0 || skipped_rows_ == 0);
    leftovers.found_rows = counted ? std::optional(rows + skipped_rows_) : std::nullopt;
  }
  if (plan.effects.uses_tables) leftovers.warnings.clear();
  // Only the OK packet of a plain write shows a new id.
  const bool hides_id = !plan.is_read && (!succeeded || !plan.user_code.empty() ||
                                          (plan.effects.private_view && reply_.had_result_set()));
  leftovers.last_id_on_line = leftovers.last_id_on_line || plan.effects.moves_sequence || hides_id;
}

// Before the rest of `finish`.
void MysqlSession::finish_pooled(bool succeeded) {
  Leftovers& leftovers = *leftovers_;
  const bool cursor_open = succeeded && (status_ & (wire::status::cursor_exists | wire::status::last_row_sent)) ==
                                            wire::status::cursor_exists;
  if (!is_own_command() && executing_ != nullptr && !cursor_open) {
    leftovers.holding.erase(executing_->id);
    executing_->has_cursor = false;
  }
  if (!is_own_command() && (!succeeded || reply_warned_)) {
    leftovers.warnings.clear();
    loan()->linger(loan()->want().profile->reads_leftovers);
  }
  switch (purpose_) {
    case Purpose::statement: return note_leftovers(succeeded);
    case Purpose::change_database: return loan()->settings_changed();
    case Purpose::export_settings:
      return loan()->exported(read_export(loan()->names(), std::exchange(probe_row_, {}), *loan()->line()));
    case Purpose::export_last_id: {
      const std::uint64_t id =
          probe_row_.empty() ? 0 : std::strtoull(std::exchange(probe_row_, {})[0].c_str(), nullptr, 10);
      if (id != 0 || leftovers.last_id_given) leftovers.last_id = id;
      leftovers.last_id_on_line = leftovers.last_id_given = false;
      if (!succeeded) loan()->pin(sql::Tie::other);
      return;
    }
    case Purpose::save_warnings:
      has_diagnostics_ = false;
      if (!succeeded) loan()->pin(sql::Tie::other);
      if (!succeeded || reply_.rows() == 0) leftovers.warnings.clear();
      return;
    case Purpose::prepare_again:
      if (succeeded) place(leftovers.placing, reply_.statement_id());
      return;
    default: return;
  }
}

}  // namespace cistern::session::mysql
