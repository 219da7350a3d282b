// Each fuzz target includes this once, and defines `fuzz`.
#pragma once

#include <cstdint>
#include <string_view>

namespace cistern {
void fuzz(std::string_view input);
}  // namespace cistern

// NOLINTNEXTLINE(readability-identifier-naming,misc-definitions-in-headers): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  cistern::fuzz({bytes, size});
  return 0;
}
