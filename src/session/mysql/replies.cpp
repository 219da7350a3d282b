// The server's packets.
#include <utility>

#include "protocol/mysql/session_tracking.hpp"
#include "session/mysql/session.hpp"

namespace cistern::session::mysql {
namespace {

using Part = wire::Reply::Part;

void count(Ticket& ticket, Part part, std::size_t size, const wire::Ending& ending) {
  ticket.traffic.rows += part == Part::row ? 1 : 0;
  ticket.traffic.bytes += size;
  ticket.affected += part == Part::ending ? ending.affected : 0;
}

}  // namespace

std::size_t MysqlSession::step_server(std::string_view input) {
  if (server_left_ > 0) {
    const std::string_view piece = input.substr(0, server_left_);
    server_left_ -= piece.size();
    route(piece);
    return piece.size();
  }
  const std::optional<wire::Packet> packet = wire::peek(input);
  if (!packet) return 0;
  if (phase_ == Phase::greeting) return on_greeting(*packet);
  if (!packet->complete() && (keeps_row() || reply_.needs_whole(*packet))) return 0;

  // A server says why it is about to close, unasked.
  if (reply_.done()) purpose_ = can_lose_line() ? Purpose::hidden : Purpose::plain;
  const bool asked = !reply_.done();
  const bool starts_prepared = purpose_ == Purpose::prepare && reply_.statement_id() == 0;
  const Part part = reply_.next(*packet);
  if (part == Part::malformed) {
    fail(Fault::server_lost, "the database sent a packet that Cistern cannot follow");
    return 0;
  }
  const std::string rewritten = part == Part::ending ? on_ending(*packet) : std::string();
  if (part == Part::file_request) uploading_ = true;
  if (purpose_ == Purpose::statement) count(ticket_, part, packet->size, reply_.ending());
  if (part == Part::row && keeps_row()) {
    probe_row_ = wire::decode_row(packet->payload()).value_or(std::vector<std::string>());
  }
  server_left_ = packet->size - packet->bytes.size();
  deliver(rewritten.empty() ? *packet : *wire::peek(rewritten), part, starts_prepared);
  if (leftovers_ && part == Part::error && purpose_ >= Purpose::chore && leftovers_->chore_error.empty())
    leftovers_->chore_error = packet->payload();
  if (!is_own_command()) {
    if (purpose_ != Purpose::login) next_sequence_ = packet->sequence + 1;
    last_was_error_ = part == Part::error;
  }
  if (asked && reply_.done()) finish(part != Part::error);
  return packet->bytes.size();
}

void MysqlSession::deliver(const wire::Packet& packet, Part part, bool starts_prepared) {
  if (purpose_ == Purpose::login) return on_login_reply(packet);
  if (!leftovers_ || !starts_prepared || part == Part::error) return route(packet.bytes);
  std::string id;
  protocol::put_little_endian(id, preparing_->id = ++last_id_given_, 4);
  route(std::string(packet.bytes).replace(wire::header_size + 1, id.size(), id));
}

bool MysqlSession::keeps_row() const {
  return purpose_ == Purpose::probe || purpose_ == Purpose::export_settings || purpose_ == Purpose::export_last_id ||
         purpose_ == Purpose::check_account;
}

void MysqlSession::route(std::string_view bytes) {
  if (purpose_ == Purpose::save_warnings) leftovers_->warnings.append(bytes);
  if (is_own_command()) return;
  to_client().append(bytes);
  if (ticket_.fill) ticket_.fill->append(bytes);
}

std::string MysqlSession::on_ending(const wire::Packet& packet) {
  wire::Ending ending = reply_.ending();
  std::string rewritten;
  if ((ending.status & wire::status::state_changed) != 0 && identity_.flavour == Flavour::mariadb) {
    const auto gtid = wire::tracked_variable(packet.payload(), ending, gtid_variable);
    if (gtid && purpose_ == Purpose::statement) policy()->commit_identified(CommitKey::gtid, cache::hash(*gtid));
    if ((capabilities_ & wire::capability::session_track) == 0) {
      rewritten = wire::frame(packet.sequence, wire::without_tracking(packet.payload(), ending));
      ending.status &= ~unsigned{wire::status::state_changed};
    }
  }
  follow_ending(ending);
  return rewritten;
}

void MysqlSession::follow_ending(const wire::Ending& ending) {
  const bool syntax_changed = ((status_ ^ ending.status) & wire::status::no_backslash_escapes) != 0;
  status_ = ending.status;
  status_certain_ = true;
  reply_warned_ = reply_warned_ || ending.warnings > 0;
  if (syntax_changed && policy() != nullptr) policy()->syntax_reported(reported_syntax());
  if (leftovers_ && ending.insert_id != 0) leftovers_->last_id_on_line = true;
  if (!ticket_.fill) return;
  Fill& fill = *ticket_.fill;
  constexpr std::uint16_t unusual = wire::status::state_changed | wire::status::more_results;
  if (reply_warned_ || (ending.status & unusual) != 0 || !reply_.had_result_set()) {
    fill.refuse(sql::Reason::result_has_warnings);
  }
  fill.facts().status_offsets[reply_.done() ? 1 : 0] =
      static_cast<std::uint32_t>(fill.size() + wire::header_size + ending.status_offset);
}

// Whether the statement that was just answered has set FOUND_ROWS().
bool MysqlSession::has_found_rows(bool succeeded) const {
  const sql::Plan& plan = ticket_.planned->plan;
  return (reply_.had_result_set() && plan.is_read) || (succeeded && plan.effects.finds_unsent_rows);
}

void MysqlSession::finish(bool succeeded) {
  if (!succeeded) status_certain_ = false;
  has_diagnostics_ = has_diagnostics_ || (reply_warned_ && !is_own_command()) || !succeeded;
  if (leftovers_) finish_pooled(succeeded);
  switch (purpose_) {
    case Purpose::statement:
      if (succeeded && !reply_warned_ && ticket_.planned->plan.bypass == sql::Reason::none) has_diagnostics_ = false;
      if (has_found_rows(succeeded)) unseen_ = {};
      // An empty page does not show how many rows FOUND_ROWS() counts before it.
      if (ticket_.fill && succeeded && skipped_rows_ > 0 && ticket_.traffic.rows == 0)
        ticket_.fill->refuse(sql::Reason::result_empty);
      if (identity_.flavour == Flavour::mysql) {
        policy()->commit_identified(CommitKey::connection,
                                    leftovers_ ? loan()->line()->server_connection : identity_.server_connection);
      }
      policy()->answered(ticket_, succeeded);
      ticket_ = {};
      break;
    case Purpose::prepare: finish_prepare(succeeded); break;
    case Purpose::login: succeeded ? vet_login() : finish_login(false); break;
    case Purpose::check_account:
      admit(succeeded && !probe_row_.empty() && account_needs_password(std::exchange(probe_row_, {})[0]));
      break;
    case Purpose::reset: finish_login(succeeded); break;
    case Purpose::change_database: policy()->state_changed(); break;
    case Purpose::probe: policy()->probed(std::exchange(probe_row_, {})); break;
    default: break;
  }
  if (policy() == nullptr) return;
  using enum ServerStatus::Transaction;
  policy()->ready({(status_ & wire::status::in_transaction) != 0 ? open : idle,
                   (status_ & wire::status::autocommit) != 0, status_certain_});
  if (leftovers_) next_chore();
}

void MysqlSession::finish_prepare(bool succeeded) {
  std::unique_ptr<Prepared> prepared = std::move(preparing_);
  last_prepared_ = succeeded ? reply_.statement_id() : 0;
  if (!succeeded) return;
  // The server limits their number, and this their size.
  if (leftovers_) {
    place(prepared->shared_key != 0 ? prepared->shared_key : prepared->own_key, last_prepared_);
    last_prepared_ = prepared->id;
  } else if (prepared_bytes_ + prepared->text.size() > max_prepared_bytes) {
    prepared = std::make_unique<Prepared>();
    prepared->statement.unread = sql::Reason::statement_too_large;
  }
  prepared_bytes_ += prepared->text.size();
  prepared->parameter_count = reply_.parameter_count();
  prepared_.insert_or_assign(last_prepared_, std::move(prepared));
}

sql::Syntax MysqlSession::reported_syntax() const {
  return {Engine::mysql, (status_ & wire::status::no_backslash_escapes) == 0, sql::Encoding::unsafe,
          sql::DoubleQuotes::unknown};
}

}  // namespace cistern::session::mysql
