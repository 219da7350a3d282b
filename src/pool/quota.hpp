#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace cistern::pool {

// What the pools of one host share: the caps on their connections together, a pause, and one lock.
class Quota {
 public:
  // Zero for no cap.
  struct Caps {
    std::size_t per_database = 0;
    std::size_t per_server = 0;
  };
  // Absent for every database.
  using Databases = std::optional<std::string>;

  // A pool, as the quota sees it. Every call is made with the lock held.
  class Member {
   public:
    explicit Member(std::string of) : database(std::move(of)) {}
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    virtual ~Member() = default;

    // The ticket of the client that has waited longest.
    virtual std::optional<std::uint64_t> first_waiter() = 0;
    [[nodiscard]] virtual bool is_full() const = 0;
    // To that client. It has been counted in `open`.
    virtual void grant_slot() = 0;
    // Returns false if it has none that is idle.
    virtual bool close_idle_link() = 0;
    // Asks for those that clients keep only in case they need them.
    virtual void recall_links() = 0;

    const std::string database;
    std::size_t open = 0;
  };

  explicit Quota(Caps caps) : caps_(caps) {}

  // These take the lock.
  void add(const std::shared_ptr<Member>& member);
  // From now on no connection is lent, and each is closed when it is given back.
  void pause(const Databases& databases);
  // Returns false if that one database cannot be resumed, because all are paused.
  bool resume(const Databases& databases);
  void close_idle_links(const Databases& databases);
  [[nodiscard]] std::size_t open(const Databases& databases);

  // The rest need it held.
  [[nodiscard]] bool is_paused(const Member& member) const { return all_paused_ || paused_.contains(member.database); }
  [[nodiscard]] bool has_room(const Member& member) const;
  std::uint64_t next_ticket() { return ++tickets_; }
  void take(Member& member);
  void release(Member& member);
  // Gives slots to its clients while there is room.
  void serve(Member& member);
  // For a member that only a cap holds up. Returns true if another's idle connection is being closed for it.
  bool make_room(Member& member);
  // Whether a connection that it has got back should be closed, so that another pool can open one.
  bool is_needed_elsewhere(Member& member);

  std::mutex mutex;

 private:
  [[nodiscard]] bool has_caps() const { return caps_.per_database > 0 || caps_.per_server > 0; }
  [[nodiscard]] bool is_at_cap(const std::string& database) const;
  [[nodiscard]] bool wants_slot(Member& member) const;
  [[nodiscard]] bool would_make_room(const Member& giver, const Member& taker) const;
  [[nodiscard]] std::vector<std::shared_ptr<Member>> members(const Databases& databases = {}) const;
  void serve_all();

  const Caps caps_;
  std::vector<std::weak_ptr<Member>> members_;
  std::size_t open_ = 0;
  std::map<std::string, std::size_t> open_by_database_;
  std::uint64_t tickets_ = 0;
  bool all_paused_ = false;
  std::set<std::string> paused_;
};

}  // namespace cistern::pool
