// The connections by which the monitor reads databases' catalogs, up to a limit. Thread-safe.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>

#include "catalog/postgres/connection.hpp"

namespace cistern::catalog::postgres {

class ConnectionSlots {
 public:
  using Owner = const void*;

  explicit ConnectionSlots(std::size_t limit) : limit_(limit) {}

  // How many can be taken together.
  [[nodiscard]] std::size_t at_once() const { return std::min<std::size_t>(limit_, 12); }
  // Waits for a slot, and gives the owner's idle connection, or null if it has to open one. Throws `Failure` on a stop.
  std::unique_ptr<Connection> take(Owner owner, const std::stop_token& stop);
  // After each `take`. It may be closed at any time from now on.
  void put_back(Owner owner, std::unique_ptr<Connection> connection);
  void close(Owner owner);
  [[nodiscard]] bool has(Owner owner) const;

 private:
  using Idle = std::pair<Owner, std::unique_ptr<Connection>>;

  const std::size_t limit_;
  mutable std::mutex mutex_;
  std::condition_variable_any freed_;
  std::size_t taken_ = 0;
  std::list<Idle> idle_;  // The longest unused first.
};

}  // namespace cistern::catalog::postgres
