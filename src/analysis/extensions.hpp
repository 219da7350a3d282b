// What the libraries of PostgreSQL's well-known extensions depend on. Their settings are in every session's state.
#pragma once

#include <string_view>

#include "analysis/builtins.hpp"
#include "catalog/schema.hpp"

namespace cistern::analysis {

struct LibraryFunction {
  Builtin kind = Builtin::unlisted;
  std::string_view reads;  // A table in the extension's schema.
  std::string_view sets;   // A setting.
};

LibraryFunction classify_library_function(const catalog::Routine& routine);

}  // namespace cistern::analysis
