#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <chrono>

namespace cistern::net {

// How long a peer may acknowledge nothing, neither data nor keepalives.
inline constexpr std::chrono::seconds longest_silence{30};

// Zero leaves it to the kernel, which takes a quarter of an hour.
inline void limit_silence(int descriptor, std::chrono::milliseconds limit) {
  const auto count = static_cast<unsigned>(limit.count());
  setsockopt(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, &count, sizeof count);
}

// Makes a TCP socket prompt to send and to notice a dead peer. Returns false for a Unix socket.
inline bool tune(int descriptor) {
  const auto set = [descriptor](int level, int option, int value) {
    return setsockopt(descriptor, level, option, &value, sizeof value) == 0;
  };
  constexpr int idle_seconds = 15;
  constexpr int seconds_between_probes = 5;
  if (!set(IPPROTO_TCP, TCP_NODELAY, 1)) return false;
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, idle_seconds);
  set(IPPROTO_TCP, TCP_KEEPINTVL, seconds_between_probes);
  limit_silence(descriptor, longest_silence);
  return true;
}

}  // namespace cistern::net
