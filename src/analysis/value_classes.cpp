#include "analysis/value_classes.hpp"

#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

using sql::WordSet;

std::optional<ValueClass> class_of_common_type(std::string_view name) {
  static const WordSet dates(
      "date datemultirange daterange time timestamp timestamptz timetz tsmultirange tsrange tstzmultirange tstzrange");
  static const WordSet texts("bpchar char cstring json jsonb name text tsquery tsvector varchar xml");
  static const WordSet others(
      "bit bool bytea cidr float4 float8 inet int2 int4 int4range int8 int8range interval macaddr money numeric "
      "numrange oid regconfig uuid varbit void");
  if (dates.contains(name)) return ValueClass::date;
  if (texts.contains(name)) return ValueClass::text;
  if (others.contains(name)) return ValueClass::other;
  if (name.starts_with("any") &&
      sql::one_of(name, {"any", "anyarray", "anycompatible", "anycompatiblearray", "anycompatiblenonarray",
                         "anycompatiblerange", "anyelement", "anyenum", "anymultirange", "anynonarray", "anyrange",
                         "anycompatiblemultirange"}))
    return ValueClass::unknown;
  return name == "record" || name == "trigger" ? std::optional(ValueClass::unknown) : std::nullopt;
}

// Of a value that is made of both.
ValueClass joined(ValueClass left, ValueClass right) {
  const auto [low, high] = std::minmax(left, right);
  return low == ValueClass::text && high == ValueClass::date ? ValueClass::unknown : high;
}

ValueClass class_of_postgres_type(Reach& reach, const std::string& name, unsigned depth) {
  constexpr unsigned deepest_type = 8;
  if (const std::optional<ValueClass> common = class_of_common_type(name)) return *common;
  const Types types = reach.names.types(name);
  const Relations relations = reach.names.relations({.name = name}, std::nullopt);
  if ((types.empty() && relations.empty()) || depth > deepest_type || !reach.spend(20)) return ValueClass::unknown;
  ValueClass result = ValueClass::other;
  const auto add = [&](const std::string& part) {
    result = joined(result, class_of_postgres_type(reach, part, depth + 1));
  };
  for (const catalog::Type* type : types) {
    if (type->parts.empty()) result = joined(result, ValueClass::text);
    std::ranges::for_each(type->parts, add);
  }
  for (const catalog::Relation* relation : relations) {
    if (relation->columns.empty()) return ValueClass::unknown;
    for (const catalog::Column& column : relation->columns) add(column.type_name);
  }
  return result;
}

bool gives_an_argument(std::string_view function) {
  static const WordSet functions(
      "any_value array_agg coalesce decode first_value greatest if ifnull lag last_value lead least max min mode "
      "name_const nth_value nullif nvl nvl2 percentile_disc unnest value values");
  return functions.contains(function);
}

ValueClass class_of_mysql_result(Reach& reach, std::string_view function, std::span<const ValueClass> arguments) {
  static const WordSet times("curtime current_time maketime sec_to_time time utc_time");
  static const WordSet dates("convert_tz date from_days from_unixtime last_day makedate timestamp timestampadd");
  static const WordSet time_only(
      "avg concat concat_ws count extract group_concat hour isnull json_array json_arrayagg json_object left length "
      "microsecond minute right second substr substring sum time time_format time_to_sec");
  if (gives_an_argument(function))
    return merge_classes(reach, arguments.subspan(function == "if" && !arguments.empty() ? 1 : 0));
  if (function == "timediff") return merge_classes(reach, arguments), ValueClass::time;
  if (sql::one_of(function, {"addtime", "subtime"}) && !arguments.empty())
    return arguments.front() == ValueClass::date ? ValueClass::date : ValueClass::time;
  if (sql::one_of(function, {"date_add", "date_sub"})) return merge_classes(reach, arguments);
  if (!time_only.contains(function)) {
    for (const ValueClass argument : arguments) convert_class(reach, argument, ValueClass::date);
  }
  if (times.contains(function)) return ValueClass::time;
  return dates.contains(function) || sql::one_of(function, {"adddate", "subdate"}) ? ValueClass::date
                                                                                   : ValueClass::other;
}

// They fill a row from text.
bool populates_record(std::string_view function) { return function.find("_populate_record") != std::string::npos; }

}  // namespace

bool is_common_type(std::string_view name) { return class_of_common_type(name).has_value(); }

ValueClass class_of_type(Reach& reach, const std::string& name) {
  if (!reach.mysql()) return class_of_postgres_type(reach, name, 0);
  if (name == "time") return ValueClass::time;
  return sql::one_of(name, {"date", "datetime", "timestamp", "year"}) ? ValueClass::date : ValueClass::other;
}

ValueClass merge_classes(Reach& reach, ValueClass left, ValueClass right) {
  if (!reach.mysql()) return joined(left, right);
  const auto [low, high] = std::minmax(left, right);
  if (low == ValueClass::date && high == ValueClass::time) reach.findings.bypass(Reason::volatile_value);
  if (low == ValueClass::time && high == ValueClass::unknown) reach.findings.bypass(Reason::volatile_value);
  return high;
}

ValueClass merge_classes(Reach& reach, std::span<const ValueClass> classes) {
  ValueClass result = ValueClass::literal;
  for (const ValueClass each : classes) result = merge_classes(reach, result, each);
  return result;
}

void convert_class(Reach& reach, ValueClass from, ValueClass to) {
  const bool may_be_dated =
      reach.mysql() ? from == ValueClass::time : from == ValueClass::text || from == ValueClass::unknown;
  if (may_be_dated && (to == ValueClass::date || to == ValueClass::unknown))
    reach.findings.bypass(Reason::volatile_value);
}

bool takes_text(std::string_view function) {
  static const WordSet functions(
      "btrim concat concat_ws initcap left length lower ltrim md5 phraseto_tsquery plainto_tsquery position "
      "regexp_replace replace right rtrim similarity split_part starts_with strpos substr to_tsquery to_tsvector "
      "translate trim unaccent upper websearch_to_tsquery word_similarity");
  return functions.contains(function);
}

ValueClass class_of_result(Reach& reach, std::string_view function, const Routines& routines,
                           std::span<const ValueClass> arguments) {
  if (reach.mysql()) return class_of_mysql_result(reach, function, arguments);
  if (gives_an_argument(function) && function != "decode") return merge_classes(reach, arguments);
  if (populates_record(function) && !arguments.empty()) convert_class(reach, ValueClass::text, arguments.front());
  if (takes_text(function)) {
    // Of a range, they give a bound.
    const bool may_give_bound = function == "lower" || function == "upper";
    return may_give_bound ? std::max(merge_classes(reach, arguments), ValueClass::text) : ValueClass::text;
  }
  ValueClass result = routines.empty() ? ValueClass::unknown : ValueClass::other;
  for (const catalog::Routine* routine : routines) result = joined(result, class_of_type(reach, routine->result_type));
  return result;
}

}  // namespace cistern::analysis
