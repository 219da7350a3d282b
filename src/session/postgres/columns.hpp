#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "analysis/plan.hpp"
#include "protocol/hash.hpp"
#include "protocol/postgres/messages.hpp"

namespace cistern::session::postgres {

// What a client may have been told of a statement that the server prepares later, or again. It has decided how to read
// the result, so the statement must then give the same columns.
struct Columns {
  // Takes each message of the reply to a Describe.
  void described(const protocol::postgres::Message& message) {
    if (message.type == 't' && !result && message.body().size() >= 2) types = message.body().substr(2);
    if (message.type != 'T' && message.type != 'n') return;
    protocol::Reader reader(message.body());
    std::uint64_t hash = 0;
    for (std::uint64_t left = reader.big_endian(2); left > 0 && reader.ok(); --left) {
      hash = protocol::hash(reader.c_string(), hash);
      reader.bytes(6);
      hash = protocol::hash(reader.bytes(10), hash);
      reader.bytes(2);
    }
    if (!result) result = hash;
    result_changed = result != hash;
  }
  [[nodiscard]] bool tables_have_changed(const analysis::Plan& plan) const {
    return plan.columns_hash != tables && plan.bypass != analysis::Reason::catalog_unavailable;
  }

  std::uint64_t tables = 0;             // The plan's `columns_hash` when the statement was last described.
  std::string types;                    // Of the parameters, as the server inferred them.
  std::optional<std::uint64_t> result;  // A hash of the names and types that the client knows.
  bool result_changed = false;
  // The server keeps its locks on the tables until that batch ends, so its answer holds for as long.
  std::optional<std::uint64_t> asked_in_batch;
};

}  // namespace cistern::session::postgres
