#pragma once

#include <chrono>
#include <stop_token>

namespace cistern::catalog {

class Destination;

using Clock = std::chrono::steady_clock;

inline constexpr std::chrono::seconds connect_timeout{3};
// Longer than the statement timeout that the server is given, so it ends only the wait for a silent server.
inline constexpr std::chrono::seconds reply_timeout{35};

// Returns those of poll()'s `events` that are ready, or all of them on a broken socket. Throws `Failure` at the
// deadline, on a stop and after a failover.
int wait_for_socket(int socket, int events, Clock::time_point deadline, const std::stop_token& stop,
                    const Destination& destination);

}  // namespace cistern::catalog
