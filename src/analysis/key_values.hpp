// The one form of a key value, whatever its spelling. Where the server might see another value, there is none.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/plan.hpp"
#include "analysis/row_keys.hpp"

namespace cistern::analysis {

bool is_text(catalog::ValueKind kind);
inline bool is_string(catalog::ValueKind kind) { return is_text(kind) || kind == catalog::ValueKind::bytes; }
ValueForm value_form(const catalog::Column& column, Engine engine);
// Whether two values are equal in one of the columns, and between them, just when they are in the other.
bool compare_alike(const catalog::Column& left, const catalog::Column& right);

// With any repeats. Absent if one is unknown or there are too many.
std::optional<std::vector<std::string>> key_values(const ColumnValues& column, const sql::Syntax& syntax,
                                                   const Values& values);
// Of a field of a result that is not NULL.
std::optional<invalidation::KeyValue> shown_value(const ValueForm& form, const sql::Syntax& syntax,
                                                  const Parameter& field);
// Of text as the column stores it.
std::optional<std::string> canonical_text(catalog::ValueKind kind, std::string_view text);

}  // namespace cistern::analysis
