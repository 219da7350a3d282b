// The text of the small queries by which Cistern learns what makes a statement's tags finer. Each gives one row.
#pragma once

#include <span>
#include <string>

#include "analysis/row_keys.hpp"

namespace cistern::analysis {

// Whether the column's name and values can stand in a query as they are, whatever the connection's settings.
bool can_ask_by(const catalog::Name& table, const ColumnValues& column);

// A field that is the protocol's own, the key if the row was found, and each of `columns`.
std::string ask_for_row(const catalog::Name& table, const ColumnValues& key, const std::string& value,
                        std::span<const std::string> columns, Engine engine);
// The same first field, and the number of rows with one of the values, up to `limit`.
std::string ask_for_count(const catalog::Name& table, const ColumnValues& key, std::span<const std::string> values,
                          std::size_t limit, Engine engine);

}  // namespace cistern::analysis
