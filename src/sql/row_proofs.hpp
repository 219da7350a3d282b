#pragma once

#include <memory>

#include "sql/row_keys.hpp"
#include "sql/statements.hpp"

namespace cistern::sql {

// Call once all that the text reaches has been found. With no `statement`, every table counts as a whole.
std::shared_ptr<const RowKeys> prove_rows(const Reach& reach, const Statement* statement);

}  // namespace cistern::sql
