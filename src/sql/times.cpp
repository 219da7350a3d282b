#include "sql/times.hpp"

#include <utility>

#include "sql/usage.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

bool takes_date(const Tokens& tokens, std::size_t at) {
  static const WordSet functions(
      "convert_tz date date_format datediff day dayname dayofmonth dayofweek dayofyear extract last_day month "
      "monthname quarter timestamp timestampadd timestampdiff to_char to_days to_seconds unix_timestamp week weekday "
      "weekofyear year yearweek adddate add_months date_add date_sub subdate from_unixtime str_to_date makedate");
  if (tokens.is(at + 1, "(") && functions.contains(tokens.word(at))) return true;
  const bool names_type = tokens.is_any(at - 1, {"as", ","}) || tokens.kind(at + 1) == TokenKind::string;
  return names_type && tokens.is_any(at, {"date", "datetime", "timestamp", "year"});
}

// A derived table or a union carries a value from one expression into another.
bool carries_values(const Tokens& tokens, Range range) {
  for (std::size_t at = range.begin; at < range.end; ++at) {
    const bool nested = tokens.is(at, "(") && tokens.is_any(at + 1, {"select", "("});
    if (nested && tokens.is_any(at - 1, {"from", "join", ",", "as"})) return true;
    if (tokens.is_any(at, {"union", "intersect", "except"})) return true;
  }
  return false;
}

NameSet columns_of_type(const Relations& sources, std::initializer_list<std::string_view> types) {
  NameSet names;
  for (const catalog::Relation* source : sources) {
    for (const catalog::Column& column : source->columns) {
      if (one_of(column.type.substr(0, column.type.find_first_of("( ")), types)) names.insert(folded(column.name));
    }
  }
  return names;
}

}  // namespace

bool may_date_a_time(const Tokens& tokens, Range range, const Relations& sources) {
  const NameSet times = columns_of_type(sources, {"time"});
  if (times.empty()) return false;
  const NameSet dates = columns_of_type(sources, {"date", "datetime", "timestamp"});
  const bool carries = carries_values(tokens, range);
  bool between = false;
  bool has_time = false;
  bool has_date = false;
  std::vector<bool> lists{true};  // For each open bracket, whether a comma there ends an expression.
  for (std::size_t at = range.begin; at < range.end && !(has_time && has_date); ++at) {
    if (tokens.is(at, "(")) lists.push_back(tokens.is_any(at + 1, {"select", "with"}));
    if (tokens.is(at, ")") && lists.size() > 1) lists.pop_back();
    between |= tokens.is(at, "between");
    if (tokens.is(at, "and") && std::exchange(between, false)) continue;
    const bool ends = !carries && (tokens.is_any(at, {"where", "on", "and", "or", "by", "having", ";"}) ||
                                   (lists.back() && tokens.is_any(at, {",", "from"})));
    const std::string name = tokens.is_name(at) ? tokens.folded_name(at) : std::string();
    has_time = !ends && (has_time || times.contains(name));
    has_date = !ends && (has_date || dates.contains(name) || takes_date(tokens, at));
  }
  return has_time && has_date;
}

}  // namespace cistern::sql
