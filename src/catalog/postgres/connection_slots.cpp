#include "catalog/postgres/connection_slots.hpp"

#include <algorithm>

#include "catalog/failure.hpp"

namespace cistern::catalog::postgres {

std::unique_ptr<Connection> ConnectionSlots::take(Owner owner, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!freed_.wait(lock, stop, [this] { return taken_ < at_once(); }))
    throw Failure(Failure::Kind::unreachable, "stopped");
  ++taken_;
  std::unique_ptr<Connection> own;
  if (const auto found = std::ranges::find(idle_, owner, &Idle::first); found != idle_.end()) {
    own = std::move(found->second);
    idle_.erase(found);
  }
  if (taken_ + idle_.size() > limit_) idle_.pop_front();
  return own;
}

void ConnectionSlots::put_back(Owner owner, std::unique_ptr<Connection> connection) {
  const std::scoped_lock lock(mutex_);
  --taken_;
  if (connection) idle_.emplace_back(owner, std::move(connection));
  freed_.notify_one();
}

void ConnectionSlots::close(Owner owner) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(idle_, [&](const Idle& each) { return each.first == owner; });
}

bool ConnectionSlots::has(Owner owner) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count(idle_, owner, &Idle::first) > 0;
}

}  // namespace cistern::catalog::postgres
