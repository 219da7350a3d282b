#include "invalidation/versions.hpp"

#include <new>
#include <utility>

namespace cistern::invalidation {

Versions::Versions()
    : slots_(static_cast<std::uint64_t*>(std::calloc(tag_count, sizeof(std::uint64_t))), &std::free),
      writers_(static_cast<Writer*>(std::calloc(tag_count, sizeof(Writer))), &std::free) {
  if (!slots_ || !writers_) throw std::bad_alloc();
  begin({&outdated, 1});
}

void Versions::touch(std::span<const Tag> tags) {
  begin(tags);
  attribute(tags, Writer::unknown);
  end(tags);
}

void Versions::begin(std::span<const Tag> tags) {
  for (const Tag tag : tags) slot(tag).fetch_add(one_hold);
}

void Versions::end(std::span<const Tag> tags) {
  const std::uint64_t stamp = clock_.fetch_add(1) + 1;
  for (const Tag tag : tags) {
    const auto word = slot(tag);
    std::uint64_t seen = word.load();
    const auto released = [&] { return (((seen / one_hold) - 1) * one_hold) + std::max(seen % one_hold, stamp); };
    while (!word.compare_exchange_weak(seen, released())) {
    }
  }
}

void Versions::cancel(std::span<const Tag> tags) {
  for (const Tag tag : tags) slot(tag).fetch_sub(one_hold);
}

Hold& Hold::operator=(Hold&& other) noexcept {
  release();
  versions_ = other.versions_;
  tags_ = std::exchange(other.tags_, {});
  return *this;
}

void Hold::add(Versions& versions, std::span<const Tag> tags) {
  versions_ = &versions;
  std::vector<Tag> fresh(tags.begin(), tags.end());
  std::erase_if(fresh, [&](Tag tag) { return std::ranges::binary_search(tags_, tag); });
  if (fresh.empty()) return;
  std::ranges::sort(fresh);
  fresh.erase(std::unique(fresh.begin(), fresh.end()), fresh.end());
  versions.begin(fresh);
  const auto middle = tags_.insert(tags_.end(), fresh.begin(), fresh.end());
  std::ranges::inplace_merge(tags_, middle);
}

void Hold::absorb(Hold other) {
  if (!other.empty()) add(*other.versions_, other.tags_);
}

void Hold::cancel() {
  if (!tags_.empty()) versions_->cancel(std::exchange(tags_, {}));
}

void Hold::release() {
  if (tags_.empty()) return;
  versions_->end(tags_);
  tags_.clear();
}

}  // namespace cistern::invalidation
