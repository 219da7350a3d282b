#pragma once

#include <cstdint>
#include <string_view>

namespace cistern::protocol {

// A bound parameter or a field of a result, decoded as far as row keys need.
struct Parameter {
  enum class Kind : std::uint8_t {
    null,
    text,     // In `bytes`, in the connection's encoding: a string, or PostgreSQL's text format of no declared type.
    integer,  // In `integer`.
    binary,   // In `bytes`: PostgreSQL's binary format of no declared type, or MySQL's BLOB.
    uuid,     // In `bytes`: 16 of them, or text. The server would store other text than this.
    time,     // MySQL's TIME.
    other,    // Of a type that pins no row. If it came as text, that is in `bytes`.
  };
  Kind kind = Kind::other;
  std::string_view bytes;
  std::int64_t integer = 0;
};

}  // namespace cistern::protocol
