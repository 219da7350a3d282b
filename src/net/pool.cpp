#include "net/pool.hpp"

#include <utility>

#include "net/server_link.hpp"

namespace cistern::net {
namespace {

// How far down the queue a link looks for a client that it suits, and how often the first may be passed over for that.
constexpr std::size_t look_ahead = 16;

enum Fit : std::uint8_t { needs_login, needs_settings, needs_moving, ready, own };

Fit fit_of(const ServerLink& link, const Worker& worker, const session::Want& want) {
  const session::Line& line = link.line();
  if (line.profile != want.profile) return needs_login;
  if (!session::same(line.settings, want.settings))
    return link.errands().can_restore(line, want.settings.get()) ? needs_settings : needs_login;
  if (&link.worker() != &worker) return needs_moving;
  return line.last_turn == want.last_turn ? own : ready;
}

void hand_over(std::shared_ptr<ServerLink> link, std::shared_ptr<Pool::Claim> claim) {
  Worker& owner = link->worker();
  owner.post([link = std::move(link), claim = std::move(claim)] {
    link->move_to(claim->worker,
                  [claim](std::shared_ptr<ServerLink> moved) { claim->grant(std::move(moved), nullptr); });
  });
}

}  // namespace

std::shared_ptr<ServerLink> Pool::take_ready(const Worker& worker, const session::Want& want) {
  const std::scoped_lock lock(mutex_);
  const auto best = best_idle(worker, want);
  if (best == idle_.end() || fit_of(**best, worker, want) < ready || !(*best)->is_usable()) return nullptr;
  std::shared_ptr<ServerLink> link = std::move(*best);
  idle_.erase(best);
  return link;
}

void Pool::claim(std::shared_ptr<Claim> claim) {
  const std::scoped_lock lock(mutex_);
  const auto best = best_idle(claim->worker, claim->want);
  // While there is room, another client's settings are left where they are.
  if (best != idle_.end() && (open_ == limit_ || fit_of(**best, claim->worker, claim->want) >= needs_moving)) {
    hand_over(std::move(*best), std::move(claim));
    idle_.erase(best);
  } else if (open_ < limit_) {
    ++open_;
    grant_slot(claim);
  } else if (!closed_) {
    while (!claims_.empty() && claims_.front()->abandoned) claims_.pop_front();
    auto place = claims_.end();
    while (!claim->want.yields && place != claims_.begin() && (*std::prev(place))->want.yields) --place;
    claim->queued = lingering_.empty();
    claims_.insert(place, std::move(claim));
    for (const auto& [link, recall] : std::exchange(lingering_, {})) recall();
  }
}

void Pool::give_back(std::shared_ptr<ServerLink> link) {
  std::unique_lock lock(mutex_);
  lingering_.erase(link.get());
  if (closed_ || link->line().spoiled || !link->is_usable()) {
    lock.unlock();
    link->close();
  } else if (std::shared_ptr<Claim> claim = next_claim(link.get())) {
    hand_over(std::move(link), std::move(claim));
  } else {
    idle_.push_back(std::move(link));
  }
}

bool Pool::remove(const ServerLink& link) {
  const std::scoped_lock lock(mutex_);
  lingering_.erase(&link);
  return std::erase_if(idle_, [&](const auto& idle) { return idle.get() == &link; }) > 0;
}

bool Pool::may_linger(const ServerLink& link, const cache::Waker& recall) {
  const std::scoped_lock lock(mutex_);
  if (claims_.empty()) lingering_.try_emplace(&link, recall);
  return claims_.empty();
}

std::vector<std::shared_ptr<ServerLink>> Pool::close() {
  decltype(claims_) dropped;
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  dropped.swap(claims_);
  return std::exchange(idle_, {});
}

Pool::Usage Pool::usage() const {
  const std::scoped_lock lock(mutex_);
  return {
      open_, idle_.size(),
      static_cast<std::size_t>(std::ranges::count_if(claims_, [](const auto& claim) { return !claim->abandoned; }))};
}

Pool::Idle::iterator Pool::best_idle(const Worker& worker, const session::Want& want) {
  auto best = idle_.end();
  int best_fit = -1;
  for (auto link = idle_.end(); link != idle_.begin() && best_fit != own;) {
    const Fit fit = fit_of(**--link, worker, want);
    if (fit > best_fit) std::tie(best, best_fit) = std::pair(link, fit);
  }
  return best;
}

std::shared_ptr<Pool::Claim> Pool::next_claim(const ServerLink* link) {
  while (!claims_.empty() && claims_.front()->abandoned) claims_.pop_front();
  if (claims_.empty()) return nullptr;
  auto chosen = claims_.begin();
  if (link != nullptr && (*chosen)->passed_over++ < look_ahead) {
    const auto end = claims_.begin() + static_cast<std::ptrdiff_t>(std::min(claims_.size(), look_ahead));
    const auto suited = std::find_if(chosen, end, [&](const auto& claim) {
      return !claim->want.yields && fit_of(*link, claim->worker, claim->want) >= ready;
    });
    if (suited != end) chosen = suited;
  }
  std::shared_ptr<Claim> claim = std::move(*chosen);
  claims_.erase(chosen);
  return claim;
}

// The slot is made on the claim's thread, since its end takes the lock.
void Pool::grant_slot(const std::shared_ptr<Claim>& claim) {
  claim->worker.post([claim, self = shared_from_this()] {
    claim->grant(nullptr, Slot(self.get(), [self](void*) { self->vacate(); }));
  });
}

void Pool::vacate() {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<Claim> claim = next_claim(nullptr);
  claim ? grant_slot(claim) : void(--open_);
}

}  // namespace cistern::net
