// The part that each name plays in a query, an expression or a routine's body, as far as tokens alone can tell.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "catalog/schema.hpp"
#include "sql/tokens.hpp"

namespace cistern::sql {

using NameSet = std::set<std::string, std::less<>>;

// Lower-case column names. When absent, any column.
using Columns = std::optional<NameSet>;

// A name where a table must stand.
struct Source {
  QualifiedName name;
  std::string alias;
  bool outermost = false;  // Outside all brackets, and with its columns under their own names.
};

struct Call {
  QualifiedName name;
  bool certain = false;  // Otherwise it may be a keyword, a type or an alias.
};

struct Target {
  QualifiedName name;
  catalog::Events events;
  Columns assigned;
};

struct Usage {
  std::vector<Source> sources;
  std::vector<Call> calls;
  std::vector<Target> targets;
  std::vector<Range> others;  // Every other name, with its qualifiers.
  NameSet common_tables;
  NameSet aliases;
  std::optional<std::size_t> into;  // The INTO of a SELECT.
  bool locks_rows = false;
  bool samples = false;
  bool outer_join = false;
  bool confused = false;  // Something other than a table stood where one must.
};

Usage find_usage(const Tokens& tokens, Range range);

// The list of assignments after the SET at `set`.
Range assignments(const Tokens& tokens, std::size_t set, std::size_t limit);

}  // namespace cistern::sql
