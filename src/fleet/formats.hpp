// The bytes that are kept in Redis. Each value starts with its format's version and a checksum of the rest.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "policy/fleet.hpp"

namespace cistern::fleet {

struct Record {
  enum class Kind : std::uint8_t {
    commit,    // `intent` is the notice's `commit_id`.
    intent,    // Hold the notice's tags...
    release,   // ...until this.
    followed,  // The change feed of the notice's database is current as of `intent`, by Redis's clock.
               // Zero says that it cannot start.
    gone,      // The member fell silent, and may have written anything.
    lost,      // The same, but it is still there. Also stands for a record that cannot be read.
  };

  Kind kind = Kind::lost;
  std::string member;
  std::uint64_t intent = 0;
  policy::Notice notice;
};

std::string encode(const Record& record);
Record decode_record(std::string_view bytes);

// The tags that a member may write, as of its place in the log. One that cannot be read covers everything.
std::string encode_lease(const policy::Notice& lease);
policy::Notice decode_lease(std::string_view bytes);

// Its views point into the bytes that it was decoded from, or the entry that it is made of.
struct SharedEntry {
  policy::Position known;
  std::int64_t snapshot_ms = 0;  // In milliseconds, by Redis's clock.
  cache::ReplyFacts facts;
  std::vector<invalidation::Tag> definitions;
  std::vector<invalidation::Tag> rows;
  std::string_view key;
  std::string_view reply;
};

// This much of the start of a value tells it from any other.
inline constexpr std::size_t seal_size = 9;

std::string encode(const SharedEntry& entry);
std::optional<SharedEntry> decode_entry(std::string_view bytes);

}  // namespace cistern::fleet
