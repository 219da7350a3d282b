#include "policy/waiters.hpp"

#include <utility>

namespace cistern::policy {

Waiters::Listing::Listing(Waiters& waiters, std::string key, cache::Waker waker)
    : waiters_(waiters), waker_(std::move(waker)) {
  const std::scoped_lock lock(waiters_.mutex_);
  place_ = waiters_.listings_.emplace(std::move(key), this);
}

Waiters::Listing::~Listing() {
  const std::scoped_lock lock(waiters_.mutex_);
  waiters_.listings_.erase(place_);
}

void Waiters::cancel(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = listings_.find(key); found != listings_.end()) {
    found->second->cancelled_ = true;
    found->second->waker_();
  }
}

}  // namespace cistern::policy
