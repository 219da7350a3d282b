// Reads the rows of a stored reply, as far as row keys and comparisons need.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "protocol/engine.hpp"
#include "protocol/parameter.hpp"

namespace cistern::protocol {

struct ResultFormat {
  Engine engine = Engine::postgres;
  // Two bytes for each column, or for all of them, as a Bind has them: zero is text. Empty if all are text.
  std::string codes;
};

// `arguments` are those of PostgreSQL's Bind, if there is one.
ResultFormat result_format(Engine engine, bool is_prepared, std::string_view arguments);

// `reply` is one whole result. Returns false, perhaps after some rows, if it cannot be read or `visit` returns false.
bool for_each_row(std::string_view reply, const ResultFormat& format,
                  const std::function<bool(std::span<const Parameter>)>& visit);

struct RowHashes {
  std::uint64_t in_order = 0;
  std::uint64_t in_any_order = 0;
};
// Of the rows alone. The rest of a reply differs between connections.
RowHashes hash_rows(std::string_view reply, Engine engine);
// Of these columns' values, row after row. Zero if the reply cannot be read.
std::uint64_t hash_columns(std::string_view reply, const ResultFormat& format, std::span<const std::size_t> columns);

}  // namespace cistern::protocol
