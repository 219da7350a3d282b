#include "cache/entry.hpp"

#include <algorithm>

namespace cistern::cache {

Entry::Entry(std::size_t key_size, std::size_t reply_size, ReplyFacts facts, SnapshotTime snapshot,
             Dependencies dependencies)
    : facts_(facts),
      snapshot_time_(snapshot),
      key_size_(static_cast<std::uint32_t>(key_size)),
      reply_size_(static_cast<std::uint32_t>(reply_size)),
      tag_count_(static_cast<std::uint32_t>(dependencies.definitions.size() + dependencies.rows.size())),
      definition_count_(static_cast<std::uint32_t>(dependencies.definitions.size())) {}

boost::intrusive_ptr<Entry> Entry::make(std::string_view key, std::string_view reply, ReplyFacts facts,
                                        SnapshotTime snapshot, Dependencies dependencies) {
  const auto [definitions, rows] = dependencies;
  void* const memory =
      ::operator new(sizeof(Entry) + definitions.size_bytes() + rows.size_bytes() + key.size() + reply.size());
  auto* const entry = ::new (memory) Entry(key.size(), reply.size(), facts, snapshot, dependencies);
  invalidation::Tag* const after_tags =
      std::ranges::copy(rows, std::ranges::copy(definitions, reinterpret_cast<invalidation::Tag*>(entry + 1)).out).out;
  std::ranges::copy(reply, std::ranges::copy(key, reinterpret_cast<char*>(after_tags)).out);
  return entry;
}

std::size_t Entry::cost() const {
  constexpr std::size_t allocator_and_index = 32;
  return sizeof(Entry) + (tag_count_ * sizeof(invalidation::Tag)) + key_size_ + reply_size_ + allocator_and_index;
}

bool was_written(const Entry& entry, const invalidation::Versions& versions, bool heeds_rows) {
  const auto written = [&](invalidation::Tag tag) {
    return tag == invalidation::outdated || !versions.unstamped_since(tag, entry.snapshot_time().stamp);
  };
  const auto [definitions, rows] = entry.dependencies();
  return std::ranges::any_of(definitions, written) ||
         (heeds_rows && (written(invalidation::all_rows) || std::ranges::any_of(rows, written)));
}

}  // namespace cistern::cache
