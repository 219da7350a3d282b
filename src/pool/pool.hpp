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
#include "pool/quota.hpp"

namespace cistern::pool {

// The connections of one user to one database on one host, and the clients that wait for them. Thread-safe; each
// connection stays on one thread until it is handed over.
//
// A `Link` is a connection with its socket. It has `state()`, `worker()`, `is_usable()`, `can_restore(settings)`,
// `move_to(thread, done)` and `close()`. A `Thread` has `post(task)`.
template <typename Link, typename Thread>
class Pool final : public Quota::Member, public std::enable_shared_from_this<Pool<Link, Thread>> {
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
    std::uint64_t ticket = 0;
  };
  using ClaimPtr = std::shared_ptr<Claim>;

  struct Usage {
    std::size_t open = 0;
    std::size_t idle = 0;
    std::size_t waiting = 0;
    std::size_t pinned = 0;
    std::map<std::string_view, std::size_t> pins;  // By reason.
    bool is_paused = false;
  };

  struct Size {
    std::size_t shared = 1;
    // Once clients have had to wait, so many more may be opened in place of those that are pinned.
    std::size_t reserve = 0;
  };

  // How far down the queue a link looks for a client that it suits, and how often the first may be passed over for
  // that.
  static constexpr std::size_t look_ahead = 16;

  // The caller adds it to the quota.
  Pool(Size size, std::shared_ptr<Quota> quota, std::string of_database)
      : Member(std::move(of_database)), size_(size), quota_(std::move(quota)) {}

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
    const bool has_room = quota_->has_room(*this);
    // While there is room, another client's settings are left where they are.
    if (best != idle_.end() && (!has_room || fit_of(**best, claim->worker, claim->request) >= Fit::needs_moving)) {
      hand_over(std::move(*best), std::move(claim));
      idle_.erase(best);
    } else if (has_room) {
      quota_->take(*this);
      give_slot(claim);
    } else if (!closed_) {
      enqueue(claim);
    }
  }

  // Call now and then for a claim that waits. Returns true if the pool has just begun to use its reserve.
  bool reconsider(const Claim& claim, bool may_use_reserve) {
    const std::scoped_lock lock(mutex_);
    if (first_waiter() != claim.ticket) return false;
    const bool begins = may_use_reserve && size_.reserve > 0 && !pinned_.empty() && !uses_reserve_;
    uses_reserve_ |= begins;
    quota_->serve(*this);
    quota_->make_room(*this);
    return begins;
  }

  // The next four are for the link's own thread.
  void give_back(LinkPtr link) {
    std::unique_lock lock(mutex_);
    forget(*link);
    if (closed_ || !link->state().reusable || !link->is_usable() || open > limit() || quota_->is_paused(*this) ||
        quota_->is_needed_elsewhere(*this)) {
      lock.unlock();
      link->close();
    } else if (ClaimPtr claim = next_claim(*link)) {
      hand_over(std::move(link), std::move(claim));
    } else {
      idle_.push_back(std::move(link));
    }
  }

  // Returns false if it is not idle.
  bool remove(const Link& link) {
    const std::scoped_lock lock(mutex_);
    forget(link);
    return std::erase_if(idle_, [&](const LinkPtr& idle) { return idle.get() == &link; }) > 0;
  }

  // False if somebody is waiting. Otherwise `recall` is called when somebody does.
  bool may_linger(const Link& link, const cache::Waker& recall) {
    const std::scoped_lock lock(mutex_);
    if (first_waiter() || quota_->is_paused(*this) || quota_->is_needed_elsewhere(*this)) return false;
    lingering_.try_emplace(&link, recall);
    return true;
  }

  // An empty reason ends the pin.
  void set_pinned(const Link& link, std::string_view reason) {
    const std::scoped_lock lock(mutex_);
    forget(link);
    if (!reason.empty()) pinned_[&link] = reason;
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
    Usage usage{open, idle_.size(), static_cast<std::size_t>(waiting), pinned_.size(), {}, quota_->is_paused(*this)};
    for (const auto& [link, reason] : pinned_) ++usage.pins[reason];
    return usage;
  }
  [[nodiscard]] bool has_pins() const {
    const std::scoped_lock lock(mutex_);
    return !pinned_.empty();
  }
  [[nodiscard]] bool is_paused() const {
    const std::scoped_lock lock(mutex_);
    return quota_->is_paused(*this);
  }

 private:
  // From the most work to the least.
  enum class Fit : std::uint8_t { needs_login, needs_reset, needs_settings, needs_moving, ready, own };

  static Fit fit_of(const Link& link, const Thread& worker, const CheckoutRequest& request) {
    const PooledConnection& connection = link.state();
    if (connection.account_state != request.account_state || request.tries_secret) return Fit::needs_login;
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

  void enqueue(const ClaimPtr& claim) {
    drop_abandoned();
    auto place = claims_.end();
    while (!claim->request.yields && place != claims_.begin() && (*std::prev(place))->request.yields) --place;
    claim->ticket = quota_->next_ticket();
    claims_.insert(place, claim);
    claim->queued = !quota_->make_room(*this) && lingering_.empty();
    recall_links();
  }

  [[nodiscard]] std::size_t limit() const {
    return size_.shared + (uses_reserve_ ? std::min(pinned_.size(), size_.reserve) : 0);
  }

  void forget(const Link& link) {
    lingering_.erase(&link);
    if (pinned_.erase(&link) > 0 && pinned_.empty()) uses_reserve_ = false;
  }

  std::optional<std::uint64_t> first_waiter() override {
    drop_abandoned();
    return claims_.empty() ? std::nullopt : std::optional(claims_.front()->ticket);
  }
  [[nodiscard]] bool is_full() const override { return open >= limit(); }
  // A claim that has been abandoned meanwhile gives the slot back.
  void grant_slot() override {
    give_slot(claims_.front());
    claims_.pop_front();
  }
  bool close_idle_link() override {
    if (idle_.empty()) return false;
    idle_.front()->worker().post([link = idle_.front()] { link->close(); });
    idle_.erase(idle_.begin());
    return true;
  }
  void recall_links() override {
    for (const auto& [link, recall] : std::exchange(lingering_, {})) recall();
  }

  void drop_abandoned() {
    while (!claims_.empty() && claims_.front()->abandoned) claims_.pop_front();
  }

  ClaimPtr next_claim(const Link& link) {
    drop_abandoned();
    if (claims_.empty()) return nullptr;
    auto chosen = claims_.begin();
    if ((*chosen)->passed_over++ < look_ahead) {
      const auto end = claims_.begin() + static_cast<std::ptrdiff_t>(std::min(claims_.size(), look_ahead));
      const auto suited = std::find_if(chosen, end, [&](const ClaimPtr& claim) {
        return !claim->request.yields && fit_of(link, claim->worker, claim->request) >= Fit::ready;
      });
      if (suited != end) chosen = suited;
    }
    ClaimPtr claim = std::move(*chosen);
    claims_.erase(chosen);
    return claim;
  }

  // The slot is made on the claim's thread, since its destructor takes the lock.
  void give_slot(const ClaimPtr& claim) {
    claim->worker.post(
        [claim, self = this->shared_from_this()] { claim->grant(nullptr, std::make_shared<Slot>(self)); });
  }

  void vacate() {
    const std::scoped_lock lock(mutex_);
    quota_->release(*this);
  }

  const Size size_;
  const std::shared_ptr<Quota> quota_;
  std::mutex& mutex_ = quota_->mutex;
  bool uses_reserve_ = false;
  bool closed_ = false;
  std::vector<LinkPtr> idle_;  // The newest last.
  boost::container::devector<ClaimPtr> claims_;
  std::map<const Link*, cache::Waker> lingering_;
  std::map<const Link*, std::string_view> pinned_;
};

}  // namespace cistern::pool
