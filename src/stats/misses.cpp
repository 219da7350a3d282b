#include "stats/misses.hpp"

#include <algorithm>

namespace cistern::stats {

Refills& Refills::operator+=(const Refills& other) {
  calls += other.calls;
  unchanged += other.unchanged;
  microseconds += other.microseconds;
  return *this;
}

std::uint64_t Misses::unchanged() const {
  std::uint64_t sum = 0;
  for (const Refills& each : by_cause) sum += each.unchanged;
  return sum;
}

void Misses::add(Miss miss, const Refills& refills) {
  by_cause.at(static_cast<std::size_t>(miss.cause)) += refills;
  if (miss.cause == MissCause::evicted) add_writer({miss.writer, refills});
}

Misses& Misses::operator+=(const Misses& other) {
  for (std::size_t cause = 0; cause < by_cause.size(); ++cause) by_cause.at(cause) += other.by_cause.at(cause);
  for (const ByWriter& each : other.by_writer) add_writer(each);
  expired_after = std::max(expired_after, other.expired_after);
  return *this;
}

// In a full list, the rarest writer gives way, and its refills count as those of an unknown one.
void Misses::add_writer(const ByWriter& added) {
  const auto found = std::ranges::find(by_writer, added.writer, &ByWriter::writer);
  if (found != by_writer.end()) return void(found->refills += added.refills);
  if (added.writer == invalidation::Writer::unknown || by_writer.size() < max_writers)
    return by_writer.push_back(added);
  const auto rarest = std::ranges::min_element(by_writer, {}, [](const ByWriter& each) {
    return each.writer == invalidation::Writer::unknown ? UINT64_MAX : each.refills.calls;
  });
  const Refills displaced = rarest->refills;
  *rarest = added;
  add_writer({invalidation::Writer::unknown, displaced});
}

}  // namespace cistern::stats
