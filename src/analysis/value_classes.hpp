// As much of a value's type as shows whether converting it reads the clock. PostgreSQL takes a stored 'now' or 'today'
// for that moment, and MySQL gives today's date to a TIME wherever it needs a date.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "analysis/reach.hpp"

namespace cistern::analysis {

enum class ValueClass : std::uint8_t {
  literal,  // A string or parameter that takes its type from its use, or NULL. Its own value is checked.
  other,    // It neither is a time nor can spell one.
  text,     // It holds no time, but may spell one.
  date,     // A date. On PostgreSQL also a time of day, and whatever holds either.
  time,     // MySQL's TIME.
  unknown,
};

// One of PostgreSQL's own that is known without a catalog.
bool is_common_type(std::string_view name);
ValueClass class_of_type(Reach& reach, const std::string& name);

// The class of values that are compared, or are alternatives. Notes it if bringing them to one type reads the clock.
ValueClass merge_classes(Reach& reach, ValueClass left, ValueClass right);
ValueClass merge_classes(Reach& reach, std::span<const ValueClass> classes);
// Notes it if the conversion may read the clock.
void convert_class(Reach& reach, ValueClass from, ValueClass to);

// Whether a PostgreSQL function takes its literal arguments as text.
bool takes_text(std::string_view function);
// Of a built-in function's result. `routines` are those of its name.
ValueClass class_of_result(Reach& reach, std::string_view function, const Routines& routines,
                           std::span<const ValueClass> arguments);

}  // namespace cistern::analysis
