#include "session/mysql/session.hpp"

#include <utility>

#include "protocol/mysql/answers.hpp"

namespace cistern::session {

std::unique_ptr<Session> make_mysql_session(Desk& desk, cache::Waker waker, Transport& transport) {
  return std::make_unique<mysql::MysqlSession>(desk, std::move(waker), transport);
}

namespace mysql {
namespace {

using Shape = wire::Reply::Shape;
using wire::Command;

// Of a command too large to read whole, this much gives its statement and its flags.
constexpr std::size_t oversized_head = 64;

}  // namespace

MysqlSession::MysqlSession(Desk& desk, cache::Waker waker, Transport& transport)
    : Session(desk, std::move(waker), transport) {}

Session::Step MysqlSession::step_client(std::string_view input) {
  if (client_left_ > 0) {
    const std::string_view piece = input.substr(0, client_left_);
    if (client_rest_sent_) send(piece);
    client_left_ -= piece.size();
    return {piece.size()};
  }
  if (phase_ == Phase::greeting) return stalled;
  const std::optional<wire::Packet> packet = wire::peek(input);
  if (!packet) return starved;
  if (client_continues_) return pass(*packet, client_rest_sent_);
  if (uploading_) {
    uploading_ = packet->size > wire::header_size;
    return pass(*packet);
  }
  const bool changing_user = (purpose_ == Purpose::login && !reply_.done() && packet->sequence != 0) || login_->check;
  if (phase_ == Phase::login || changing_user) return on_login(*packet, input);
  if (!reply_.done() || server_left_ > 0 || policy() == nullptr) return stalled;

  executing_ = nullptr;
  next_sequence_ = packet->sequence + 1;
  last_was_error_ = false;
  if (packet->sequence != 0) return reject("the client sent a packet out of order");
  if (packet->size == wire::header_size) return reject("the client sent an empty command");
  if (packet->bytes.size() < (packet->size > max_statement_size ? oversized_head : packet->size)) return starved;
  return on_command(*packet);
}

Session::Step MysqlSession::on_command(const wire::Packet& packet) {
  switch (static_cast<Command>(packet.marker())) {
    case Command::query: return on_query(packet);
    case Command::prepare: return on_prepare(packet);
    case Command::execute:
    case Command::bulk_execute: return on_execute(packet);
    case Command::send_long_data:
    case Command::close:
    case Command::reset: return on_statement_command(packet);
    case Command::quit: return quit(pass(packet, loan() == nullptr).consumed);
    case Command::change_user: return on_change_user(packet);
    case Command::init_db: return forward(packet, Shape::results, Purpose::change_database);
    case Command::reset_connection:
      return loan() != nullptr ? reset_alone(packet) : forward(packet, Shape::results, Purpose::reset);
    // COM_REFRESH commits.
    case Command::refresh: {
      Statement& statement = desk().statement;
      policy()->read(statement, "COMMIT");
      const std::optional<Step> step = offer(packet, statement, {});
      return step ? *step : forward(packet, Shape::results, Purpose::statement);
    }
    case Command::ping:
      if (loan() == nullptr || loan()->line() != nullptr) return forward(packet, Shape::results);
      write(wire::ok_payload(status_ & wire::status::of_connection));
      return pass(packet, false);
    case Command::process_kill:
      if (const auto step = kill(packet, wire::decode_id(packet.payload()).value_or(0), true)) return *step;
      [[fallthrough]];
    case Command::shutdown:
    case Command::process_info: return forward(packet, Shape::results);
    case Command::register_replica: return forward_pinned(packet, Shape::results);
    case Command::fetch: return loan() != nullptr ? on_statement_command(packet) : forward(packet, Shape::rows);
    case Command::field_list: return forward(packet, Shape::rows);
    case Command::binlog_dump:
    case Command::binlog_dump_gtid: return forward_pinned(packet, Shape::rows);
    case Command::set_option: return forward_pinned(packet, Shape::single);
    case Command::statistics:
    case Command::debug: return forward(packet, Shape::single);
  }
  return reject("the client sent an unknown command");
}

Session::Step MysqlSession::forward(const wire::Packet& packet, Shape shape, Purpose purpose) {
  if (loan() != nullptr && purpose != Purpose::statement && purpose != Purpose::prepare) {
    const Loan::Outcome outcome = loan()->obtain(nullptr);
    if (outcome != Loan::Outcome::ready)
      return outcome == Loan::Outcome::waiting ? stalled : obey(Action::refuse, packet);
  }
  expect(shape, purpose);
  return pass(packet);
}

Session::Step MysqlSession::forward_pinned(const wire::Packet& packet, Shape shape) {
  const Step step = forward(packet, shape);
  if (loan() != nullptr && loan()->line() != nullptr) loan()->pin(sql::Tie::other);
  return step;
}

Session::Step MysqlSession::pass(const wire::Packet& packet, bool sends) {
  if (sends) send(packet.bytes);
  client_rest_sent_ = sends;
  client_left_ = packet.size - packet.bytes.size();
  client_continues_ = packet.continues();
  next_sequence_ = packet.sequence + 1;
  return {packet.bytes.size()};
}

void MysqlSession::expect(Shape shape, Purpose purpose) {
  reply_ = wire::Reply(shape, capabilities_);
  purpose_ = purpose;
  reply_warned_ = false;
  if (purpose == Purpose::login) login_began_ = desk().backend.versions.now();
  if (policy() != nullptr) policy()->seal();
}

Session::Step MysqlSession::inject(std::string_view command, Purpose purpose) {
  expect(purpose == Purpose::prepare_again ? Shape::prepared : Shape::results, purpose);
  if (leftovers_) leftovers_->overwritten = true;
  send(command);
  return stalled;
}

std::string MysqlSession::encode_fault(Fault fault, std::string_view text) const {
  if (server_left_ > 0 || (fault == Fault::server_lost && last_was_error_)) return {};
  // Numbers from 2000 belong to the client libraries, which refuse them from a server.
  constexpr std::uint16_t too_many_connections = 1040;
  constexpr std::uint16_t unknown_command = 1047;
  constexpr std::uint16_t server_shutdown = 1053;
  constexpr std::uint16_t network_read_error = 1158;
  std::uint16_t code = network_read_error;
  if (fault == Fault::bad_message) code = unknown_command;
  if (fault == Fault::shutting_down) code = server_shutdown;
  if (fault == Fault::too_many_clients) code = too_many_connections;
  if (fault == Fault::not_allowed) return encode_refusal({"28000", Refusal::of_login({}).code, std::string(text)});
  return wire::encode_error(next_sequence_, code, phase_ == Phase::greeting ? "" : "08S01", text);
}

std::string MysqlSession::encode_refusal(const Refusal& refusal) const {
  // Drivers take this class for a broken connection.
  const std::string state = refusal.sql_state == "08006" ? "08S01" : refusal.sql_state;
  return wire::encode_error(next_sequence_, refusal.code, phase_ == Phase::greeting ? "" : state, refusal.message);
}

void MysqlSession::refuse_fills(sql::Reason reason) {
  if (ticket_.fill) ticket_.fill->refuse(reason);
}

bool MysqlSession::ends_with_goodbye(std::string_view input) const {
  if (!input.ends_with(mysql_errands.goodbye)) return false;
  // The same bytes could end a value.
  for (auto packet = wire::peek(input); packet && packet->complete(); packet = wire::peek(input)) {
    if (packet->bytes == mysql_errands.goodbye) return true;
    input.remove_prefix(packet->size);
  }
  return false;
}

bool MysqlSession::ping() {
  if (!reply_.done() || client_left_ > 0 || client_continues_) return false;
  inject(wire::encode(Command::ping));
  return true;
}

}  // namespace mysql
}  // namespace cistern::session
