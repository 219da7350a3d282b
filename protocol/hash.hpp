#pragma once

#include <xxhash.h>

#include <cstdint>
#include <string_view>

namespace cistern::protocol {

// The same in every process and release. To hash several fields, pass each result as the next seed.
inline std::uint64_t hash(std::string_view bytes, std::uint64_t seed = 0) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace cistern::protocol
