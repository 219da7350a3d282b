#pragma once

#include <optional>

#include "session/postgres/framing.hpp"

namespace cistern::session::postgres {

// A portal from its making to its first rows: [Parse] Bind [Describe] Execute. No other extended query can hit.
struct Run {
  enum class Found : std::uint8_t { run, other_messages, incomplete };
  static constexpr std::size_t row_limit_size = 4;  // It ends an Execute.

  // `input` starts with a Parse or a Bind. The fields mean nothing unless it has found a run.
  Found read(std::string_view input);

  std::optional<wire::Message> parse;
  wire::Message bind;
  std::optional<wire::Message> describe;
  wire::Message execute;
  wire::Bind binding;
  std::size_t size = 0;
  std::optional<wire::Message> sync;  // If it is the very next message. `size` leaves it out.
  bool ends_batch = false;            // A Sync follows, perhaps after a Flush.
};

}  // namespace cistern::session::postgres
