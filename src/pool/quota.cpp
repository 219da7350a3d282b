#include "pool/quota.hpp"

#include <algorithm>
#include <utility>

namespace cistern::pool {

void Quota::add(const std::shared_ptr<Member>& member) {
  const std::scoped_lock lock(mutex);
  if (members_.size() == members_.capacity()) {
    std::erase_if(members_, [](const std::weak_ptr<Member>& each) { return each.expired(); });
    members_.reserve(2 * members_.size());
  }
  members_.push_back(member);
}

void Quota::pause(const Databases& databases) {
  {
    const std::scoped_lock lock(mutex);
    databases ? void(paused_.insert(*databases)) : void(all_paused_ = true);
    for (const auto& member : members(databases)) member->recall_links();
  }
  close_idle_links(databases);
}

bool Quota::resume(const Databases& databases) {
  const std::scoped_lock lock(mutex);
  if (databases && all_paused_) return false;
  databases ? void(paused_.erase(*databases)) : paused_.clear();
  all_paused_ = false;
  serve_all();
  return true;
}

void Quota::close_idle_links(const Databases& databases) {
  const std::scoped_lock lock(mutex);
  for (const auto& member : members(databases)) {
    while (member->close_idle_link()) {
    }
  }
}

std::size_t Quota::open(const Databases& databases) {
  const std::scoped_lock lock(mutex);
  if (!databases) return open_;
  const auto found = open_by_database_.find(*databases);
  return found == open_by_database_.end() ? 0 : found->second;
}

bool Quota::has_room(const Member& member) const {
  return !is_paused(member) && !member.is_full() && !is_at_cap(member.database) &&
         (caps_.per_server == 0 || open_ < caps_.per_server);
}

void Quota::take(Member& member) {
  ++member.open;
  ++open_;
  ++open_by_database_[member.database];
}

void Quota::release(Member& member) {
  --member.open;
  --open_;
  if (--open_by_database_[member.database] == 0) open_by_database_.erase(member.database);
  has_caps() ? serve_all() : serve(member);
}

void Quota::serve(Member& member) {
  while (member.first_waiter() && has_room(member)) {
    take(member);
    member.grant_slot();
  }
}

bool Quota::make_room(Member& member) {
  if (!has_caps() || !wants_slot(member)) return false;
  std::vector<std::shared_ptr<Member>> others = members();
  std::erase_if(others, [&](const auto& other) { return !would_make_room(*other, member); });
  std::ranges::sort(others, std::greater(), &Member::open);
  if (std::ranges::any_of(others, &Member::close_idle_link)) return true;
  std::ranges::for_each(others, &Member::recall_links);
  return false;
}

// Each exchange costs a login, so busy pools trade only towards equal shares, or in turn if some have nothing.
bool Quota::is_needed_elsewhere(Member& member) {
  if (!is_at_cap(member.database) && open_ != caps_.per_server) return false;
  const std::optional<std::uint64_t> own = member.first_waiter();
  return std::ranges::any_of(members(), [&](const std::shared_ptr<Member>& other) {
    if (!would_make_room(member, *other) || !wants_slot(*other)) return false;
    return !own || other->open + 1 < member.open || (other->open == 0 && other->first_waiter() < own);
  });
}

bool Quota::is_at_cap(const std::string& database) const {
  const auto found = open_by_database_.find(database);
  return caps_.per_database > 0 && found != open_by_database_.end() && found->second >= caps_.per_database;
}

bool Quota::wants_slot(Member& member) const {
  return member.first_waiter() && !member.is_full() && !is_paused(member);
}

bool Quota::would_make_room(const Member& giver, const Member& taker) const {
  return &giver != &taker && (giver.database == taker.database || !is_at_cap(taker.database));
}

std::vector<std::shared_ptr<Quota::Member>> Quota::members(const Databases& databases) const {
  std::vector<std::shared_ptr<Member>> alive;
  for (const std::weak_ptr<Member>& each : members_) {
    std::shared_ptr<Member> member = each.lock();
    if (member && (!databases || member->database == *databases)) alive.push_back(std::move(member));
  }
  return alive;
}

// The pool with the fewest connections goes first, and of those the one whose client has waited longest.
void Quota::serve_all() {
  std::vector<std::shared_ptr<Member>> waiting = members();
  if (!has_caps()) return void(std::ranges::for_each(waiting, [this](const auto& member) { serve(*member); }));
  const auto rank = [](const std::shared_ptr<Member>& each) { return std::pair(each->open, each->first_waiter()); };
  for (;;) {
    std::erase_if(waiting, [this](const auto& each) { return !each->first_waiter() || !has_room(*each); });
    if (waiting.empty()) return;
    Member& next = **std::ranges::min_element(waiting, {}, rank);
    take(next);
    next.grant_slot();
  }
}

}  // namespace cistern::pool
