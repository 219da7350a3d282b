// The server's packets.
#include <utility>

#include "protocol/mysql/handshake.hpp"
#include "session/mysql/session.hpp"

namespace cistern::session::mysql {
namespace {

using Part = wire::Reply::Part;

constexpr std::size_t max_greeting = 4096;
constexpr std::size_t max_prepared_bytes = std::size_t{16} << 20U;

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
  if (!packet->complete() && (purpose_ == Purpose::probe || reply_.needs_whole(*packet))) return 0;

  // A server says why it is about to close, unasked.
  if (reply_.done()) purpose_ = Purpose::plain;
  const bool asked = !reply_.done();
  const Part part = reply_.next(*packet);
  if (part == Part::malformed) {
    fail(Fault::server_lost, "the database sent a packet that Cistern cannot follow");
    return 0;
  }
  if (part == Part::ending) on_ending(reply_.ending());
  if (part == Part::file_request) uploading_ = true;
  if (purpose_ == Purpose::statement) {
    ticket_.traffic.rows += part == Part::row ? 1 : 0;
    ticket_.traffic.bytes += packet->size;
    ticket_.affected += part == Part::ending ? reply_.ending().affected : 0;
  }
  if (part == Part::row && purpose_ == Purpose::probe) {
    probe_row_ = wire::decode_row(packet->payload()).value_or(std::vector<std::string>());
  }
  route(packet->bytes);
  server_left_ = packet->size - packet->bytes.size();
  if (purpose_ != Purpose::probe && purpose_ != Purpose::hidden) {
    next_sequence_ = packet->sequence + 1;
    last_was_error_ = part == Part::error;
  }
  if (asked && reply_.done()) finish(part != Part::error);
  return packet->bytes.size();
}

std::size_t MysqlSession::on_greeting(const wire::Packet& packet) {
  if (packet.size <= max_greeting && !packet.complete()) return 0;
  last_was_error_ = packet.complete() && packet.marker() == wire::error_marker;
  if (last_was_error_) {
    to_client().append(packet.bytes);
    return packet.size;
  }
  const auto greeting = packet.complete() ? wire::restrict_greeting(packet.payload()) : std::nullopt;
  if (!greeting) {
    fail(Fault::server_lost, "the database does not speak MySQL's protocol");
    return 0;
  }
  phase_ = Phase::login;
  next_sequence_ = 2;
  capabilities_ = greeting->capabilities;
  identity_.flavour = greeting->is_mariadb ? Flavour::mariadb : Flavour::mysql;
  identity_.server_connection = greeting->connection_id;
  identity_.cancel_key = std::to_string(greeting->connection_id);
  to_client().append(wire::frame(packet.sequence, greeting->payload));
  return packet.size;
}

void MysqlSession::route(std::string_view bytes) {
  if (purpose_ == Purpose::probe || purpose_ == Purpose::hidden) return;
  to_client().append(bytes);
  if (ticket_.fill) ticket_.fill->append(bytes);
}

void MysqlSession::on_ending(const wire::Ending& ending) {
  const bool syntax_changed = ((status_ ^ ending.status) & wire::status::no_backslash_escapes) != 0;
  status_ = ending.status;
  status_certain_ = true;
  reply_warned_ = reply_warned_ || ending.warnings > 0;
  if (syntax_changed && policy() != nullptr) policy()->syntax_reported(reported_syntax());
  if (!ticket_.fill) return;
  Fill& fill = *ticket_.fill;
  constexpr std::uint16_t unusual = wire::status::state_changed | wire::status::more_results;
  if (reply_warned_ || (ending.status & unusual) != 0 || !reply_.had_result_set()) {
    fill.refuse(sql::Reason::result_has_warnings);
  }
  fill.facts().status_offsets[reply_.done() ? 1 : 0] =
      static_cast<std::uint32_t>(fill.size() + wire::header_size + ending.status_offset);
}

void MysqlSession::finish(bool succeeded) {
  if (!succeeded) status_certain_ = false;
  has_diagnostics_ = has_diagnostics_ || reply_warned_ || !succeeded;
  switch (purpose_) {
    case Purpose::statement:
      if (succeeded && !reply_warned_ && ticket_.planned->plan.bypass == sql::Reason::none) has_diagnostics_ = false;
      if (reply_.had_result_set() && ticket_.planned->plan.is_read) unseen_ = {};
      policy()->answered(ticket_, succeeded);
      ticket_ = {};
      break;
    case Purpose::prepare: finish_prepare(succeeded); break;
    case Purpose::login:
    case Purpose::reset: finish_login(succeeded); break;
    case Purpose::change_database: policy()->state_changed(); break;
    case Purpose::probe: policy()->probed(std::exchange(probe_row_, {})); break;
    case Purpose::plain:
    case Purpose::hidden: break;
  }
  if (policy() == nullptr) return;
  using enum ServerStatus::Transaction;
  policy()->ready({(status_ & wire::status::in_transaction) != 0 ? open : idle,
                   (status_ & wire::status::autocommit) != 0, status_certain_});
}

void MysqlSession::finish_prepare(bool succeeded) {
  std::unique_ptr<Prepared> prepared = std::move(preparing_);
  last_prepared_ = succeeded ? reply_.statement_id() : 0;
  if (!succeeded) return;
  // The server limits their number, and this their size.
  if (prepared_bytes_ + prepared->text.size() > max_prepared_bytes) {
    prepared = std::make_unique<Prepared>();
    prepared->statement.unread = sql::Reason::statement_too_large;
  }
  prepared_bytes_ += prepared->text.size();
  prepared->parameter_count = reply_.parameter_count();
  prepared_.insert_or_assign(last_prepared_, std::move(prepared));
}

void MysqlSession::finish_login(bool succeeded) {
  // init_connect runs after the server has answered.
  status_certain_ = false;
  if (!succeeded) {
    // MariaDB keeps the old user, but may have reset the connection. Only the server knows which statements are left.
    for (auto& [id, prepared] : prepared_) prepared->may_be_gone = true;
    if (policy() != nullptr) policy()->state_changed();
    return;
  }
  if (purpose_ == Purpose::login) identity_.user = std::exchange(next_user_, {});
  prepared_.clear();
  prepared_bytes_ = 0;
  unseen_ = {};
  has_diagnostics_ = false;
  start_policy(identity_, reported_syntax(), purpose_ == Purpose::login ? login_began_ : policy()->login_began());
}

sql::Syntax MysqlSession::reported_syntax() const {
  return {Engine::mysql, (status_ & wire::status::no_backslash_escapes) == 0, sql::Encoding::unsafe,
          sql::DoubleQuotes::unknown};
}

}  // namespace cistern::session::mysql
