#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <utility>

#include "cache/entry.hpp"

namespace cistern::policy {

// A bounded map that every thread may use. It keeps two generations, and drops the older when the newer is full or old.
template <typename Value>
class Memo {
 public:
  static constexpr std::size_t max_bytes = std::size_t{8} << 20U;
  static constexpr std::chrono::minutes max_age{10};

  [[nodiscard]] std::optional<Value> find(const std::string& key, cache::Instant now) const {
    const std::shared_lock lock(mutex_);
    for (const Generation* generation : {&newer_, &older_}) {
      const auto found = generation->values.find(key);
      if (found != generation->values.end() && now - generation->began < max_age) return found->second;
    }
    return std::nullopt;
  }

  // `bytes` is what the value holds beyond its own size.
  void put(std::string key, Value value, std::size_t bytes, cache::Instant now) {
    constexpr std::size_t overhead = 128;
    bytes += key.size() + sizeof(Value) + overhead;
    Generation dropped;
    const std::scoped_lock lock(mutex_);
    if (newer_.bytes + bytes > max_bytes / 2 || now - newer_.began >= max_age / 2 || newer_.values.empty())
      dropped = std::exchange(older_, std::exchange(newer_, {.began = now}));
    newer_.bytes += bytes;
    newer_.values.insert_or_assign(std::move(key), std::move(value));
  }

 private:
  struct Generation {
    boost::unordered_flat_map<std::string, Value> values;
    std::size_t bytes = 0;
    cache::Instant began;
  };

  mutable std::shared_mutex mutex_;
  Generation newer_;
  Generation older_;
};

}  // namespace cistern::policy
