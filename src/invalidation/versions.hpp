// One clock for a backend, and for each tag the stamp of its last write and the number of commits in progress.
// Every member is safe to call from any thread and takes no lock.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <vector>

#include "invalidation/tags.hpp"

namespace cistern::invalidation {

enum class Stamp : std::uint64_t {};

// The digest of the statement that marked a tag, or one of these. It serves only the statistics.
enum class Writer : std::uint64_t { unknown, change_feed, fleet, verify };

class Versions {
 public:
  Versions();

  // Take this before reading the catalog or starting a snapshot.
  [[nodiscard]] Stamp now() const { return Stamp{clock_.load()}; }

  // True when the tag has no commit in progress and no write after `stamp`.
  [[nodiscard]] bool unchanged_since(Tag tag, Stamp stamp) const {
    return slot(tag).load() <= static_cast<std::uint64_t>(stamp);
  }
  [[nodiscard, gnu::flatten]] bool unchanged_since(std::span<const Tag> tags, Stamp stamp) const {
    return std::ranges::all_of(tags, [&](Tag tag) { return unchanged_since(tag, stamp); });
  }
  // The same, but heedless of commits in progress.
  [[nodiscard]] bool unstamped_since(Tag tag, Stamp stamp) const {
    return slot(tag).load() % one_hold <= static_cast<std::uint64_t>(stamp);
  }
  [[nodiscard]] Stamp last_write(Tag tag) const { return Stamp{slot(tag).load() % one_hold}; }
  [[nodiscard]] bool is_held(Tag tag) const { return slot(tag).load() >= one_hold; }

  // Records a write that has already happened.
  void touch(std::span<const Tag> tags);

  // Call while the tags are held.
  void attribute(Tag tag, Writer writer) { writer_slot(tag).store(writer, std::memory_order_relaxed); }
  void attribute(std::span<const Tag> tags, Writer writer) {
    for (const Tag tag : tags) attribute(tag, writer);
  }
  [[nodiscard]] Writer last_writer(Tag tag) const { return writer_slot(tag).load(std::memory_order_relaxed); }

 private:
  friend class Hold;

  // The count of holds sits above the stamp, so that one comparison tests both.
  static constexpr std::uint64_t one_hold = std::uint64_t{1} << 44U;

  void begin(std::span<const Tag> tags);
  void end(std::span<const Tag> tags);
  void cancel(std::span<const Tag> tags);
  [[nodiscard]] std::atomic_ref<std::uint64_t> slot(Tag tag) const {
    return std::atomic_ref(slots_.get()[static_cast<std::uint32_t>(tag)]);
  }

  [[nodiscard]] std::atomic_ref<Writer> writer_slot(Tag tag) const {
    return std::atomic_ref(writers_.get()[static_cast<std::uint32_t>(tag)]);
  }

  // From calloc, so that slots cost no memory until they are written.
  std::unique_ptr<std::uint64_t, decltype(&std::free)> slots_;
  std::unique_ptr<Writer, decltype(&std::free)> writers_;
  alignas(64) std::atomic<std::uint64_t> clock_{0};
};

// Marks tags as having a commit in progress, and stamps them when it is released or destroyed.
class Hold {
 public:
  Hold() = default;
  Hold(Versions& versions, std::span<const Tag> tags) { add(versions, tags); }
  Hold(Hold&& other) noexcept { *this = std::move(other); }
  Hold& operator=(Hold&& other) noexcept;
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() { release(); }

  void add(Versions& versions, std::span<const Tag> tags);
  // Takes over another hold on the same `Versions`, leaving no moment at which its tags are free.
  void absorb(Hold other);
  void release();
  // For a commit that is known to have changed nothing: the tags get no stamp.
  void cancel();

  [[nodiscard]] bool empty() const { return tags_.empty(); }
  [[nodiscard]] std::span<const Tag> tags() const { return tags_; }

 private:
  Versions* versions_ = nullptr;
  std::vector<Tag> tags_;  // Sorted and distinct, which bounds it.
};

}  // namespace cistern::invalidation
