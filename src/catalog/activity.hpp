#pragma once

#include <string_view>

#include "catalog/loader.hpp"

namespace cistern::catalog {

// Judges a running statement by the text that the server shows. Whatever is not clearly a read is writing.
Activity activity_of(std::string_view statement);

// Whether it is not clearly a read, a change of rows or the end of a transaction.
bool may_be_ddl(std::string_view statement);

}  // namespace cistern::catalog
