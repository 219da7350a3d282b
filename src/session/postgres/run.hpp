#pragma once

#include <optional>
#include <variant>

#include "session/postgres/framing.hpp"

namespace cistern::session::postgres {

// A portal from its making to its first rows: [Parse] Bind [Describe] Execute. No other extended query can hit.
struct Run {
  std::optional<wire::Message> parse;
  wire::Message bind;
  std::optional<wire::Message> describe;
  wire::Message execute;
  wire::Bind binding;
  std::size_t size = 0;
  bool ends_batch = false;  // A Sync follows.
};

enum class NoRun : std::uint8_t { other_messages, incomplete };

// `input` starts with a Parse or a Bind.
std::variant<Run, NoRun> read_run(std::string_view input);

}  // namespace cistern::session::postgres
