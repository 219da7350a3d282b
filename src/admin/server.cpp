#include "admin/server.hpp"

#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "admin/wires.hpp"
#include "protocol/mysql/packets.hpp"
#include "protocol/postgres/messages.hpp"

namespace cistern::admin {
namespace {

constexpr std::size_t max_connections = 32;
constexpr int niceness = 10;

void turn_away(Engine wire, int descriptor) {
  constexpr std::string_view cause = "the console has 32 connections already";
  const std::string error = wire == Engine::postgres ? protocol::postgres::encode_error("FATAL", "53300", cause)
                                                     : protocol::mysql::encode_error(0, 1040, {}, cause);
  send(descriptor, error.data(), error.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  shutdown(descriptor, SHUT_WR);
  close(descriptor);
}

void converse(Engine wire, int descriptor, ConsoleState& console_state) {
  setpriority(PRIO_PROCESS, gettid(), niceness);
  try {
    Channel channel(descriptor);
    (wire == Engine::postgres ? converse_postgres : converse_mysql)(channel, console_state);
  } catch (const Hangup&) {
    spdlog::debug("a console connection ended without a goodbye");
  } catch (const std::exception& error) {
    spdlog::error("a console connection failed: {}", error.what());
  }
}

}  // namespace

Server::Client::~Client() {
  shutdown(descriptor, SHUT_RDWR);
  if (thread.joinable()) thread.join();
  close(descriptor);
}

Server::~Server() { console_state_.closing = true; }

void Server::adopt(Engine wire, int descriptor) {
  clients_.remove_if([](const Client& client) { return client.over.load(); });
  if (clients_.size() >= max_connections) return turn_away(wire, descriptor);
  Client& client = clients_.emplace_back();
  client.descriptor = descriptor;
  client.thread = std::thread([this, wire, &client] {
    converse(wire, client.descriptor, console_state_);
    shutdown(client.descriptor, SHUT_RDWR);
    client.over = true;
  });
}

}  // namespace cistern::admin
