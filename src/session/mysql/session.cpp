#include "session/mysql/session.hpp"

#include <utility>

#include "protocol/mysql/handshake.hpp"

namespace cistern::session {

std::unique_ptr<Session> make_mysql_session(Desk& desk, cache::Waker waker) {
  return std::make_unique<mysql::MysqlSession>(desk, std::move(waker));
}

namespace mysql {
namespace {

using Shape = wire::Reply::Shape;
using wire::Command;

constexpr std::size_t max_login_packet = std::size_t{128} << 10U;
// Of a command too large to read whole, this much gives its statement and its flags.
constexpr std::size_t oversized_head = 64;
constexpr std::chrono::seconds first_catalog_wait{5};

// The flags that change the bytes of a result.
constexpr std::uint64_t framing = wire::capability::deprecate_eof | wire::capability::session_track |
                                  wire::capability::extended_metadata | wire::capability::query_attributes |
                                  (1U << 4U) /* no schema */ | (1U << 6U) /* ODBC */ | (1U << 8U) /* ignore space */;

}  // namespace

MysqlSession::MysqlSession(Desk& desk, cache::Waker waker) : Session(desk, std::move(waker)) { connect(); }

Session::Step MysqlSession::step_client(std::string_view input) {
  if (client_left_ > 0) {
    const std::string_view piece = input.substr(0, client_left_);
    send(piece);
    client_left_ -= piece.size();
    return {piece.size()};
  }
  if (phase_ == Phase::greeting) return stalled;
  const std::optional<wire::Packet> packet = wire::peek(input);
  if (!packet) return starved;
  if (client_continues_) return pass(*packet);
  if (uploading_) {
    uploading_ = packet->size > wire::header_size;
    return pass(*packet);
  }
  const bool logging_in = phase_ == Phase::login || (purpose_ == Purpose::login && !reply_.done());
  if (phase_ == Phase::login || (logging_in && packet->sequence != 0)) return on_login(*packet);
  if (!reply_.done() || server_left_ > 0 || policy() == nullptr) return stalled;

  next_sequence_ = packet->sequence + 1;
  last_was_error_ = false;
  if (packet->sequence != 0) return reject("the client sent a packet out of order");
  if (packet->size == wire::header_size) return reject("the client sent an empty command");
  if (packet->bytes.size() < (packet->size > max_statement_size ? oversized_head : packet->size)) return starved;
  return on_command(*packet);
}

Session::Step MysqlSession::on_login(const wire::Packet& packet) {
  next_sequence_ = packet.sequence + 1;
  if (packet.size > max_login_packet) return reject("a login packet is too large");
  if (!packet.complete()) return starved;
  if (phase_ != Phase::login) return pass(packet);

  const std::optional<wire::Login> login = wire::restrict_login(packet.payload(), capabilities_);
  if (!login || packet.sequence != 1) return reject("the login packet is malformed, or older than protocol 4.1");
  if (login->asks_for_tls) return reject("TLS is not supported; connect without it");
  if (awaits_first_catalog()) return stalled;
  phase_ = Phase::commands;
  capabilities_ = login->capabilities;
  identity_.wire = std::to_string(capabilities_ & framing);
  identity_.database = login->database;
  next_user_ = login->user;
  expect(Shape::login, Purpose::login);
  send(wire::frame(packet.sequence, login->payload));
  return {packet.size};
}

// A login from before the first catalog has privileges that Cistern cannot date, and would share no entry.
bool MysqlSession::awaits_first_catalog() {
  if (catalog_loaded_) return !catalog_loaded_->load() && desk().now < catalog_deadline_;
  catalog::Source& catalog = desk().backend.catalog;
  if (catalog.watch({})->generation() > 0) return false;
  catalog_loaded_ = std::make_shared<std::atomic<bool>>(false);
  catalog_deadline_ = desk().now + first_catalog_wait;
  return catalog.await_load({}, [loaded = catalog_loaded_, wake = waker()] {
    *loaded = true;
    wake();
  });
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
    case Command::quit: return quit(pass(packet).consumed);
    case Command::change_user: return on_change_user(packet);
    case Command::init_db: return forward(packet, Shape::results, Purpose::change_database);
    case Command::reset_connection: return forward(packet, Shape::results, Purpose::reset);
    // COM_REFRESH commits.
    case Command::refresh: {
      Statement& statement = desk().statement;
      policy()->read(statement, "COMMIT");
      const std::optional<Step> step = offer(packet, statement, {});
      return step ? *step : forward(packet, Shape::results, Purpose::statement);
    }
    case Command::ping:
    case Command::shutdown:
    case Command::process_info:
    case Command::process_kill:
    case Command::register_replica: return forward(packet, Shape::results);
    case Command::fetch:
    case Command::field_list:
    case Command::binlog_dump:
    case Command::binlog_dump_gtid: return forward(packet, Shape::rows);
    case Command::statistics:
    case Command::debug:
    case Command::set_option: return forward(packet, Shape::single);
  }
  return reject("the client sent an unknown command");
}

Session::Step MysqlSession::on_change_user(const wire::Packet& packet) {
  const std::optional<wire::ChangeUser> change = wire::decode_change_user(packet.payload(), capabilities_);
  if (!change) return reject("a COM_CHANGE_USER packet is malformed");
  next_user_ = change->user;
  return forward(packet, Shape::login, Purpose::login);
}

Session::Step MysqlSession::forward(const wire::Packet& packet, Shape shape, Purpose purpose) {
  expect(shape, purpose);
  return pass(packet);
}

Session::Step MysqlSession::pass(const wire::Packet& packet) {
  send(packet.bytes);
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
  expect(Shape::results, purpose);
  send(command);
  return stalled;
}

std::string MysqlSession::encode_fault(Fault fault, std::string_view text) const {
  if (server_left_ > 0 || (fault == Fault::server_lost && last_was_error_)) return {};
  // Numbers from 2000 belong to the client libraries, which refuse them from a server.
  constexpr std::uint16_t too_many_connections = 1040;
  constexpr std::uint16_t unknown_command = 1047;
  constexpr std::uint16_t network_read_error = 1158;
  std::uint16_t code = network_read_error;
  if (fault == Fault::bad_message) code = unknown_command;
  if (fault == Fault::too_many_clients) code = too_many_connections;
  return wire::encode_error(next_sequence_, code, phase_ == Phase::greeting ? "" : "08S01", text);
}

void MysqlSession::refuse_fills(sql::Reason reason) {
  if (ticket_.fill) ticket_.fill->refuse(reason);
}

bool MysqlSession::ping() {
  if (!reply_.done() || client_left_ > 0 || client_continues_) return false;
  inject(wire::encode(Command::ping));
  return true;
}

}  // namespace mysql
}  // namespace cistern::session
