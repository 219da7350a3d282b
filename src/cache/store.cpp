#include "cache/store.hpp"

#include <algorithm>
#include <utility>

namespace cistern::cache {
namespace {

constexpr std::size_t budget_per_ghost = 1024;
constexpr std::size_t least_departures = 65'536;
constexpr std::uint32_t departure_bits = 3;
constexpr std::size_t largest_entry = std::size_t{1} << 30U;

std::uint32_t ghost_mark(const Key& key) { return static_cast<std::uint32_t>(key.hashed >> 32U); }

}  // namespace

Store::Store(std::size_t budget, std::size_t max_entry, std::size_t pin_budget)
    : budget_(budget),
      max_entry_(std::min({max_entry, budget / 8, largest_entry})),
      pin_budget_(pin_budget),
      ghosts_((budget / budget_per_ghost) + 1),
      departure_count_(ghosts_.size() + least_departures),
      departures_(static_cast<std::uint32_t*>(std::calloc(departure_count_, sizeof(std::uint32_t))), &std::free) {
  if (!departures_) throw std::bad_alloc();
}

Store::~Store() {
  small_.entries.clear();
  main_.entries.clear();
}

EntryPtr Store::find(const Key& key) const { return find_owned(key); }

Store::Owned Store::find_owned(const Key& key) const {
  const Shard& shard = shards_[shard_of(key.hashed)];
  const std::scoped_lock lock(shard.mutex);
  const auto found = shard.entries.find(key);
  return found == shard.entries.end() ? nullptr : *found;
}

void Store::insert(const Owned& entry, const std::optional<Pin>& pin) {
  if (entry->cost() > budget_) return;
  const Key key(entry->key());
  const std::scoped_lock lock(queue_mutex_);
  bool in_main = ghost(key) == ghost_mark(key);
  if (const Owned old = find_owned(key)) {
    if (old->snapshot_time().time > entry->snapshot_time().time) return;
    in_main = old->in_main_queue_;
    entry->uses_ = old->uses_.load();
    retire(*old);
  }
  entry->pinned_ = pin && has_room_to_pin(*entry);
  if (entry->pinned_) {
    pins_.emplace(entry.get(), *pin);
    pinned_bytes_ += entry->cost();
  } else {
    pins_refused_ += pin ? 1 : 0;
    evict_until_room_for(entry->cost());
    enqueue(*entry, in_main);
  }
  Shard& shard = shards_[shard_of(key.hashed)];
  const std::scoped_lock shard_lock(shard.mutex);
  shard.entries.insert(entry);
}

void Store::erase(std::uint64_t hashed, Departure why) {
  const std::scoped_lock lock(queue_mutex_);
  // Only the holder of that lock changes a shard.
  const auto& entries = shards_[shard_of(hashed)].entries;
  if (const auto found = entries.find(hashed); found != entries.end()) retire(*Owned(*found), why);
}

void Store::clear() {
  // One at a time, so that fills on other threads are not held up.
  for (std::size_t left = usage().entries; left > 0; --left) {
    const std::scoped_lock lock(queue_mutex_);
    Queue& queue = main_.entries.empty() ? small_ : main_;
    if (!queue.entries.empty()) retire(queue.entries.front(), Departure::flushed);
  }
  const std::scoped_lock lock(queue_mutex_);
  for (const auto& [entry, pin] : std::exchange(pins_, {})) {
    retire(*entry, Departure::flushed);
  }
}

Store::Usage Store::usage() const {
  const std::scoped_lock lock(queue_mutex_);
  return {small_.bytes + main_.bytes, small_.entries.size() + main_.entries.size() + pins_.size(), evictions_,
          pinned_bytes_, pins_refused_};
}

Store::Departure Store::departure(const Key& key) const {
  const std::uint32_t record = departure_slot(key);
  const bool is_its = (record & ~departure_bits) == (ghost_mark(key) & ~departure_bits);
  return is_its ? static_cast<Departure>(record & departure_bits) : Departure::unknown;
}

bool Store::Reservation::grow_to(std::size_t bytes) {
  if (bytes > bytes_ && !store_.reserve(bytes - bytes_)) return false;
  bytes_ = std::max(bytes_, bytes);
  return true;
}

bool Store::reserve(std::size_t bytes) {
  const std::scoped_lock lock(queue_mutex_);
  const auto has_room = [&] { return reserved_ + bytes_being_read_ + bytes <= budget_ - (budget_ / 8); };
  forget_unread();
  if (reserved_ + bytes > budget_ / 2 || !has_room()) return false;
  evict_until_room_for(bytes);
  if (!has_room()) return false;
  reserved_ += bytes;
  return true;
}

// Stalled clients cannot take the last eighth from the entries.
void Store::evict_until_room_for(std::size_t bytes) {
  const auto room = [this] { return budget_ - std::min(reserved_ + bytes_being_read_, budget_ - (budget_ / 8)); };
  for (forget_unread(); small_.bytes + main_.bytes > 0 && small_.bytes + main_.bytes + bytes > room(); forget_unread())
    evict_one();
}

void Store::forget_unread() const {
  std::erase_if(being_read_, [this](const Owned& entry) {
    const bool is_unread = entry->use_count() == 1;
    if (is_unread) bytes_being_read_ -= entry->cost();
    return is_unread;
  });
}

void Store::enqueue(Entry& entry, bool in_main) {
  entry.in_main_queue_ = in_main;
  Queue& queue = in_main ? main_ : small_;
  queue.entries.push_back(entry);
  queue.bytes += entry.cost();
}

void Store::dequeue(Entry& entry) {
  Queue& queue = entry.in_main_queue_ ? main_ : small_;
  queue.entries.erase(queue.entries.iterator_to(entry));
  queue.bytes -= entry.cost();
}

void Store::retire(Entry& entry, Departure why) {
  const Owned keep_alive(&entry);
  if (entry.pinned_) {
    pins_.erase(&entry);
    pinned_bytes_ -= entry.cost();
  } else {
    dequeue(entry);
  }
  if (entry.reply().size() >= large_reply) {
    being_read_.push_back(keep_alive);
    bytes_being_read_ += entry.cost();
  }
  entry.evicted_ = true;
  ++retirements_;
  const Key key(entry.key());
  if (why != Departure::unknown) departure_slot(key) = (ghost_mark(key) & ~departure_bits) | static_cast<unsigned>(why);
  Shard& shard = shards_[shard_of(key.hashed)];
  const std::scoped_lock lock(shard.mutex);
  shard.entries.erase(key);
}

bool Store::has_room_to_pin(const Entry& entry) {
  constexpr std::chrono::milliseconds sweep_interval{100};
  const Instant now = entry.snapshot_time().time;
  if (pinned_bytes_ + entry.cost() > pin_budget_ && now - pins_swept_ > sweep_interval) {
    pins_swept_ = now;
    std::vector<Entry*> dead;
    for (const auto& [pinned, pin] : pins_) {
      if (now > pin.until || was_written(*pinned, *pin.versions, pin.heeds_rows)) dead.push_back(pinned);
    }
    for (Entry* each : dead) retire(*each);
  }
  return pinned_bytes_ + entry.cost() <= pin_budget_;
}

void Store::evict_one() {
  // Readers on other threads keep raising the counts, so second chances must run out.
  for (std::size_t chances = (small_.entries.size() + main_.entries.size()) * Entry::max_uses;; --chances) {
    const bool from_small = small_.bytes > budget_ / 10 || main_.entries.empty();
    Entry& oldest = (from_small ? small_ : main_).entries.front();
    const std::uint8_t uses = oldest.uses_.load();
    if (uses == 0 || chances == 0) {
      const Key key(oldest.key());
      if (from_small) ghost(key) = ghost_mark(key);
      ++evictions_;
      return retire(oldest, Departure::for_room);
    }
    oldest.uses_ = uses - 1;
    dequeue(oldest);
    enqueue(oldest, true);
  }
}

void FrontCache::sweep() {
  last_large_.reset();
  if (store_.bytes_being_read_ > 0) {
    const std::scoped_lock lock(store_.queue_mutex_);
    store_.forget_unread();
  }
  const std::uint64_t retirements = store_.retirements_.load();
  if (std::exchange(swept_retirements_, retirements) == retirements) return;
  for (EntryPtr& slot : slots_) {
    if (slot && slot->evicted_.load()) slot.reset();
  }
}

}  // namespace cistern::cache
