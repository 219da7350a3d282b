#include "cache/entry.hpp"

#include <algorithm>

namespace cistern::cache {

Entry::Entry(std::string_view key, std::string_view reply, ReplyFacts facts, Birth birth, Dependencies dependencies)
    : birth_(birth),
      facts_(facts),
      key_size_(static_cast<std::uint32_t>(key.size())),
      reply_size_(static_cast<std::uint32_t>(reply.size())),
      tag_count_(static_cast<std::uint32_t>(dependencies.definitions.size() + dependencies.rows.size())),
      definition_count_(static_cast<std::uint32_t>(dependencies.definitions.size())) {
  storage_.resize(tag_count_ + ((key.size() + reply.size() + sizeof(Tag) - 1) / sizeof(Tag)));
  Tag* const after_tags =
      std::ranges::copy(dependencies.rows, std::ranges::copy(dependencies.definitions, storage_.data()).out).out;
  std::ranges::copy(reply, std::ranges::copy(key, static_cast<char*>(static_cast<void*>(after_tags))).out);
}

std::size_t Entry::cost() const {
  constexpr std::size_t allocator_and_index = 48;
  return sizeof(Entry) + (storage_.size() * sizeof(Tag)) + allocator_and_index;
}

bool was_written(const Entry& entry, const Versions& versions, bool heeds_rows) {
  const auto written = [&](Tag tag) { return tag == outdated || !versions.unstamped_since(tag, entry.birth().stamp); };
  const auto [definitions, rows] = entry.dependencies();
  return std::ranges::any_of(definitions, written) ||
         (heeds_rows && (written(all_rows) || std::ranges::any_of(rows, written)));
}

}  // namespace cistern::cache
