#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "protocol/hash.hpp"
#include "protocol/postgres/messages.hpp"
#include "sql/lexer.hpp"

namespace cistern::session::postgres {

// What a client may have been told of a statement that the server prepares later, or again. It has decided how to read
// the result, so the statement must then give the same columns.
struct Columns {
  static constexpr std::uint64_t no_rows = 0;

  // Takes each message of the reply to a Describe.
  void described(const protocol::postgres::Message& message) {
    if (message.type == 't' && !expected && message.body().size() >= 2) types = message.body().substr(2);
    if (message.type != 'T' && message.type != 'n') return;
    protocol::Reader reader(message.body());
    std::uint64_t hash = message.type == 'n' ? no_rows : 1;
    for (std::uint64_t left = reader.big_endian(2); left > 0 && reader.ok(); --left) {
      // The bytes of any other name change with the client's encoding.
      if (const std::string_view name = reader.c_string(); sql::is_ascii(name)) hash = protocol::hash(name, hash);
      reader.bytes(6);
      hash = protocol::hash(reader.bytes(10), hash);
      reader.bytes(2);
    }
    found = hash;
    if (!expected) expected = hash;
  }
  [[nodiscard]] bool match() const { return found == expected; }

  std::string types;                      // Of the parameters, as the server inferred them.
  std::optional<std::uint64_t> expected;  // A hash of the result's names and types. The first description sets it.
  std::optional<std::uint64_t> found;     // The same for the server's latest copy, if that has been described.
  // The batch in which Cistern answered the Parse, until the client asks for a description.
  std::optional<std::uint64_t> undescribed_in_batch;
};

}  // namespace cistern::session::postgres
