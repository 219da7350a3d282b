// The one form of a key value, whatever its spelling. Where the server might see another value, there is none.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "sql/row_keys.hpp"

namespace cistern::sql {

enum class Use : std::uint8_t { compared, stored };

KeyColumn key_column(const catalog::Relation& relation, const catalog::Column& column, Engine engine);

// Appends the canonical values, or returns false if any is unknown or there are too many.
bool canonical_values(const KeyColumn& column, std::span<const Operand> operands, Use use, const Syntax& syntax,
                      const Values& values, std::vector<std::string>& out);

}  // namespace cistern::sql
