#include "catalog/socket_wait.hpp"

#include <poll.h>

#include "catalog/destination.hpp"
#include "catalog/failure.hpp"

namespace cistern::catalog {

int wait_for_socket(int socket, int events, Clock::time_point deadline, const std::stop_token& stop,
                    const Destination& destination) {
  constexpr int stop_check_ms = 50;
  while (!stop.stop_requested() && Clock::now() < deadline) {
    destination.check();
    pollfd request{.fd = socket, .events = static_cast<short>(events), .revents = 0};
    if (poll(&request, 1, stop_check_ms) <= 0) continue;
    const int ready = request.revents & events;
    return ready != 0 ? ready : events;
  }
  throw Failure(Failure::Kind::unreachable, "the server did not answer in time");
}

}  // namespace cistern::catalog
