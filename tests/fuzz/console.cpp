// Plays a fuzzer's bytes as a client of the console, on either wire, before or after a login.
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <unistd.h>

#include <thread>

#include "admin/proxy_view.hpp"
#include "admin/wires.hpp"
#include "protocol/bytes.hpp"
#include "protocol/mysql/packets.hpp"
#include "protocol/postgres/messages.hpp"
#include "tests/fuzz/client.hpp"
#include "tests/fuzz/target.hpp"

namespace cistern {
namespace {

using namespace std::string_literals;
using session::Client;

// Empty at the end.
std::string receive(int socket) {
  std::string bytes(4096, '\0');
  bytes.resize(std::max<ssize_t>(0, recv(socket, bytes.data(), bytes.size(), 0)));
  return bytes;
}

void transmit(int socket, std::string_view bytes) { send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL); }

void log_in(Engine wire, int socket) {
  Client client(wire);
  for (transmit(socket, client.answer({})); !client.done();) transmit(socket, client.answer(receive(socket)));
}

std::string postgres_move(std::uint8_t kind, const std::string& body) {
  using protocol::postgres::encode;
  switch (kind % 8) {
    case 0: return protocol::postgres::encode_query(body);
    case 1: return encode('P', '\0' + body + "\0\0\0"s);
    case 2: return encode('B', "\0\0"s + body);
    case 3: return encode('B', std::string(8, '\0')) + encode('E', "\0\0\0\0\1"s) + encode('S', {});
    case 4: return body;
    default: return encode(static_cast<char>(kind / 8 % 26 + 'A'), body);
  }
}

std::string mysql_move(std::uint8_t kind, const std::string& body) {
  using protocol::mysql::frame;
  switch (kind % 6) {
    case 0: return frame(0, '\3' + body);
    case 1: return frame(0, '\x16' + body);
    case 2: return frame(0, "\x17\1\0\0\0\0\1\0\0\0"s + body);
    case 3: return body;
    default: return frame(0, body);
  }
}

void play_client(Engine wire, int socket, protocol::Reader moves) {
  if (moves.byte() % 4 != 0) log_in(wire, socket);
  std::string requests;
  while (!moves.rest().empty()) {
    const std::uint8_t kind = moves.byte();
    const std::size_t size = moves.byte();
    const std::string body(moves.bytes(std::min(size, moves.rest().size())));
    requests += (wire == Engine::postgres ? postgres_move : mysql_move)(kind, body);
  }
  transmit(socket, requests);
  shutdown(socket, SHUT_WR);
  while (!receive(socket).empty()) {
  }
}

}  // namespace

void fuzz(std::string_view input) {
  spdlog::set_level(spdlog::level::off);
  const config::Settings settings;
  admin::RuleManager rule_manager(std::nullopt);
  cache::Store store(1, 1);
  admin::ProxyView proxy{settings, rule_manager, store};
  admin::CommandRegistry registry;
  admin::add_help(registry);
  admin::add_rules(registry, proxy);
  admin::ConsoleState console_state{
      registry, rule_manager, {{Client::user, config::Secret(Client::password), true}}, std::chrono::milliseconds()};

  protocol::Reader moves(input);
  const Engine wire = moves.byte() % 2 == 0 ? Engine::postgres : Engine::mysql;
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) std::abort();
  std::thread client(play_client, wire, ends[1], moves);
  try {
    admin::Channel channel(ends[0]);
    (wire == Engine::postgres ? admin::converse_postgres : admin::converse_mysql)(channel, console_state);
  } catch (const admin::Hangup&) {
    spdlog::debug("the client left");
  }
  close(ends[0]);
  client.join();
  close(ends[1]);
}

}  // namespace cistern
