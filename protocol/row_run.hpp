#pragma once

#include <cstdint>
#include <string_view>

namespace cistern::protocol {

// Whole rows of a result that follow each other in the input, and can be passed on as one piece.
struct RowRun {
  std::string_view bytes;
  std::uint64_t rows = 0;
};

}  // namespace cistern::protocol
