#pragma once

#include <atomic>
#include <boost/container/devector.hpp>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "cache/flights.hpp"
#include "session/line.hpp"

namespace cistern::net {

class ServerLink;
class Worker;

// The connections of one user to one database on one host. Thread-safe; each link stays on one thread until it is lent.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  // The right to have one connection.
  using Slot = std::shared_ptr<void>;

  struct Claim {
    Claim(Worker& thread, session::Want wanted) : worker(thread), want(std::move(wanted)) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    virtual ~Claim() = default;

    // On the claim's thread, with one of the two.
    virtual void grant(std::shared_ptr<ServerLink> link, Slot slot) = 0;

    Worker& worker;
    const session::Want want;
    std::atomic<bool> abandoned{false};
    bool queued = false;  // Behind clients that are using every link. Only for the claim's thread.
    unsigned passed_over = 0;
  };

  struct Usage {
    std::size_t open = 0;
    std::size_t idle = 0;
    std::size_t waiting = 0;
  };

  explicit Pool(std::size_t limit) : limit_(limit) {}

  // An idle link that this thread can use as it is, if that is the best there is.
  std::shared_ptr<ServerLink> take_ready(const Worker& worker, const session::Want& want);
  void claim(std::shared_ptr<Claim> claim);

  // The rest are for the link's own thread.
  void give_back(std::shared_ptr<ServerLink> link);
  // Returns false if it is not idle.
  bool remove(const ServerLink& link);
  // False if somebody is waiting. Otherwise `recall` is called when somebody does.
  bool may_linger(const ServerLink& link, const cache::Waker& recall);
  // Takes no link back and forgets those who wait. Gives the idle links.
  std::vector<std::shared_ptr<ServerLink>> close();

  [[nodiscard]] Usage usage() const;

 private:
  using Idle = std::vector<std::shared_ptr<ServerLink>>;

  Idle::iterator best_idle(const Worker& worker, const session::Want& want);
  std::shared_ptr<Claim> next_claim(const ServerLink* link);
  void grant_slot(const std::shared_ptr<Claim>& claim);
  void vacate();

  const std::size_t limit_;
  mutable std::mutex mutex_;
  std::size_t open_ = 0;
  bool closed_ = false;
  Idle idle_;  // The newest last.
  boost::container::devector<std::shared_ptr<Claim>> claims_;
  std::map<const ServerLink*, cache::Waker> lingering_;
};

}  // namespace cistern::net
