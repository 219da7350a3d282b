#pragma once

#include <algorithm>
#include <atomic>
#include <boost/container/devector.hpp>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "cache/flights.hpp"
#include "pool/pooled_connection.hpp"

namespace cistern::pool {

// The connections of one user to one database on one host, and the clients that wait for them. Thread-safe; each
// connection stays on one thread until it is handed over.
//
// A `Link` is a connection with its socket. It has `state()`, `worker()`, `is_usable()`, `can_restore(settings)`,
// `move_to(thread, done)` and `close()`. A `Thread` has `post(task)`.
template <typename Link, typename Thread>
class Pool : public std::enable_shared_from_this<Pool<Link, Thread>> {
 public:
  using LinkPtr = std::shared_ptr<Link>;

  // The right to have one connection.
  class Slot {
   public:
    explicit Slot(std::shared_ptr<Pool> pool) : pool_(std::move(pool)) {}
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot() { pool_->vacate(); }

   private:
    std::shared_ptr<Pool> pool_;
  };

  struct Claim {
    Claim(Thread& thread, CheckoutRequest wanted) : worker(thread), request(std::move(wanted)) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    virtual ~Claim() = default;

    // On the claim's thread, with one of the two.
    virtual void grant(LinkPtr link, std::shared_ptr<Slot> slot) = 0;

    Thread& worker;
    const CheckoutRequest request;
    std::atomic<bool> abandoned{false};
    bool queued = false;  // Behind clients that are using every link. Only for the claim's thread.
    unsigned passed_over = 0;
  };
  using ClaimPtr = std::shared_ptr<Claim>;

  struct Usage {
    std::size_t open = 0;
    std::size_t idle = 0;
    std::size_t waiting = 0;
  };

  // How far down the queue a link looks for a client that it suits, and how often the first may be passed over for
  // that.
  static constexpr std::size_t look_ahead = 16;

  explicit Pool(std::size_t limit) : limit_(limit) {}

  // An idle link that this thread can use as it is, if that is the best there is.
  LinkPtr take_ready(const Thread& worker, const CheckoutRequest& request) {
    const std::scoped_lock lock(mutex_);
    const auto best = best_idle(worker, request);
    if (best == idle_.end() || fit_of(**best, worker, request) < Fit::ready || !(*best)->is_usable()) return nullptr;
    LinkPtr link = std::move(*best);
    idle_.erase(best);
    return link;
  }

  void claim(ClaimPtr claim) {
    const std::scoped_lock lock(mutex_);
    const auto best = best_idle(claim->worker, claim->request);
    // While there is room, another client's settings are left where they are.
    if (best != idle_.end() &&
        (open_ == limit_ || fit_of(**best, claim->worker, claim->request) >= Fit::needs_moving)) {
      hand_over(std::move(*best), std::move(claim));
      idle_.erase(best);
    } else if (open_ < limit_) {
      ++open_;
      grant_slot(claim);
    } else if (!closed_) {
      enqueue(std::move(claim));
    }
  }

  // The next three are for the link's own thread.
  void give_back(LinkPtr link) {
    std::unique_lock lock(mutex_);
    lingering_.erase(link.get());
    if (closed_ || !link->state().reusable || !link->is_usable()) {
      lock.unlock();
      link->close();
    } else if (ClaimPtr claim = next_claim(link.get())) {
      hand_over(std::move(link), std::move(claim));
    } else {
      idle_.push_back(std::move(link));
    }
  }

  // Returns false if it is not idle.
  bool remove(const Link& link) {
    const std::scoped_lock lock(mutex_);
    lingering_.erase(&link);
    return std::erase_if(idle_, [&](const LinkPtr& idle) { return idle.get() == &link; }) > 0;
  }

  // False if somebody is waiting. Otherwise `recall` is called when somebody does.
  bool may_linger(const Link& link, const cache::Waker& recall) {
    const std::scoped_lock lock(mutex_);
    if (claims_.empty()) lingering_.try_emplace(&link, recall);
    return claims_.empty();
  }

  // From now on it takes no link back, and it forgets those who wait. Gives the idle links.
  std::vector<LinkPtr> close() {
    decltype(claims_) dropped;
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    dropped.swap(claims_);
    return std::exchange(idle_, {});
  }

  [[nodiscard]] Usage usage() const {
    const std::scoped_lock lock(mutex_);
    const auto waiting = std::ranges::count_if(claims_, [](const ClaimPtr& claim) { return !claim->abandoned; });
    return {open_, idle_.size(), static_cast<std::size_t>(waiting)};
  }

 private:
  // From the most work to the least.
  enum class Fit : std::uint8_t { needs_login, needs_reset, needs_settings, needs_moving, ready, own };

  static Fit fit_of(const Link& link, const Thread& worker, const CheckoutRequest& request) {
    const PooledConnection& connection = link.state();
    if (connection.account_state != request.account_state) return Fit::needs_login;
    if (!same(connection.settings, request.settings)) {
      if (!link.can_restore(request.settings.get())) return Fit::needs_login;
      return replaces_all(request.settings.get(), connection.settings.get()) ? Fit::needs_settings : Fit::needs_reset;
    }
    if (&link.worker() != &worker) return Fit::needs_moving;
    return connection.last_checkout == request.last_checkout ? Fit::own : Fit::ready;
  }

  static void hand_over(LinkPtr link, ClaimPtr claim) {
    Thread& owner = link->worker();
    owner.post([link = std::move(link), claim = std::move(claim)] {
      link->move_to(claim->worker, [claim](LinkPtr moved) { claim->grant(std::move(moved), nullptr); });
    });
  }

  // Of equals, the one that was used last.
  auto best_idle(const Thread& worker, const CheckoutRequest& request) {
    auto best = idle_.end();
    std::optional<Fit> best_fit;
    for (auto link = idle_.end(); link != idle_.begin() && best_fit != Fit::own;) {
      const Fit fit = fit_of(**--link, worker, request);
      if (fit > best_fit) std::tie(best, best_fit) = std::pair(link, fit);
    }
    return best;
  }

  void enqueue(ClaimPtr claim) {
    drop_abandoned();
    auto place = claims_.end();
    while (!claim->request.yields && place != claims_.begin() && (*std::prev(place))->request.yields) --place;
    claim->queued = lingering_.empty();
    claims_.insert(place, std::move(claim));
    for (const auto& [link, recall] : std::exchange(lingering_, {})) recall();
  }

  void drop_abandoned() {
    while (!claims_.empty() && claims_.front()->abandoned) claims_.pop_front();
  }

  // `link` is null for a free slot.
  ClaimPtr next_claim(const Link* link) {
    drop_abandoned();
    if (claims_.empty()) return nullptr;
    auto chosen = claims_.begin();
    if (link != nullptr && (*chosen)->passed_over++ < look_ahead) {
      const auto end = claims_.begin() + static_cast<std::ptrdiff_t>(std::min(claims_.size(), look_ahead));
      const auto suited = std::find_if(chosen, end, [&](const ClaimPtr& claim) {
        return !claim->request.yields && fit_of(*link, claim->worker, claim->request) >= Fit::ready;
      });
      if (suited != end) chosen = suited;
    }
    ClaimPtr claim = std::move(*chosen);
    claims_.erase(chosen);
    return claim;
  }

  // The slot is made on the claim's thread, since its destructor takes the lock.
  void grant_slot(const ClaimPtr& claim) {
    claim->worker.post(
        [claim, self = this->shared_from_this()] { claim->grant(nullptr, std::make_shared<Slot>(self)); });
  }

  void vacate() {
    const std::scoped_lock lock(mutex_);
    if (const ClaimPtr claim = next_claim(nullptr)) return grant_slot(claim);
    --open_;
  }

  const std::size_t limit_;
  mutable std::mutex mutex_;
  std::size_t open_ = 0;
  bool closed_ = false;
  std::vector<LinkPtr> idle_;  // The newest last.
  boost::container::devector<ClaimPtr> claims_;
  std::map<const Link*, cache::Waker> lingering_;
};

}  // namespace cistern::pool
