#include "net/driver.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>

#include <cerrno>

namespace cistern::net {
namespace {

struct Witness final : Port {
  void on_input(std::string_view /*bytes*/, int error) override { errors.push_back(error); }
  void on_room() override {}

  std::vector<int> errors;
};

TEST_CASE("a port that epoll will not watch hears why, once") {
  const std::unique_ptr<Driver> driver = make_epoll_driver();
  const auto port = std::make_shared<Witness>();
  port->state.descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC);
  driver->want_input(*port, true);
  driver->turn(false);
  driver->close(*port);
  driver->turn(false);
  CHECK(port->errors == std::vector{EPERM});
}

}  // namespace
}  // namespace cistern::net
