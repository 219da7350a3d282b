// The least that a server can spend on a query: a level-triggered epoll loop that does one read and one write.
//   floor PORT GREETING_FILE LOGIN_REPLY_FILE QUERY_REPLY_FILE
// It parses nothing. A client gets the greeting, the login reply to its first read, and the query reply to the rest.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <fstream>
#include <iostream>
#include <iterator>
#include <span>
#include <string>
#include <system_error>

namespace {

constexpr std::size_t max_sockets = 1024;

struct Replies {
  std::string greeting;
  std::string login;
  std::string query;
};

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

std::string contents(const char* path) {
  std::ifstream file;
  file.exceptions(std::ios::failbit);
  file.open(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

int listen_on(std::uint16_t port) {
  const int listener = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
  const int on = 1;  // Accepted sockets inherit it.
  checked(setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  checked(bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  checked(listen(listener, SOMAXCONN), "listen");
  return listener;
}

void watch(int epoll, int descriptor) {
  epoll_event event{.events = EPOLLIN, .data = {.fd = descriptor}};
  checked(epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &event), "epoll_ctl");
}

void reply(int client, const std::string& bytes) { send(client, bytes.data(), bytes.size(), MSG_NOSIGNAL); }

[[noreturn]] void serve(int listener, const Replies& replies) {
  const int epoll = checked(epoll_create1(0), "epoll_create1");
  watch(epoll, listener);
  std::bitset<max_sockets> logged_in;
  std::array<epoll_event, 128> events{};
  std::array<char, 4096> request{};
  while (true) {
    const int ready = checked(epoll_wait(epoll, events.data(), events.size(), -1), "epoll_wait");
    for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(ready))) {
      const int source = event.data.fd;
      if (source == listener) {
        const int client = checked(accept(listener, nullptr, nullptr), "accept");
        logged_in.reset(static_cast<std::size_t>(client));
        watch(epoll, client);
        reply(client, replies.greeting);
      } else if (recv(source, request.data(), request.size(), 0) > 0) {
        auto is_logged_in = logged_in[static_cast<std::size_t>(source)];
        reply(source, is_logged_in ? replies.query : replies.login);
        is_logged_in = true;
      } else {
        close(source);
      }
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  if (arguments.size() != 5) {
    std::cerr << "usage: floor PORT GREETING_FILE LOGIN_REPLY_FILE QUERY_REPLY_FILE\n";
    return 2;
  }
  try {
    serve(listen_on(static_cast<std::uint16_t>(std::stoi(arguments[1]))),
          {.greeting = contents(arguments[2]), .login = contents(arguments[3]), .query = contents(arguments[4])});
  } catch (const std::exception& error) {
    std::cerr << "floor: " << error.what() << '\n';
    return 1;
  }
}
