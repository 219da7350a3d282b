#include "sql/words.hpp"

#include "sql/lexer.hpp"

namespace cistern::sql {

WordSet::WordSet(std::string_view words) {
  while (!words.empty()) {
    const std::size_t size = std::min(words.find(' '), words.size());
    words_.push_back(words.substr(0, size));
    words.remove_prefix(std::min(size + 1, words.size()));
  }
  std::ranges::sort(words_);
}

bool one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

std::string folded(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), chars::lower);
  return result;
}

bool is_keyword(std::string_view word) {
  static const WordSet keywords(
      "against all also and any array as asc assert asymmetric atomic begin between bigint binary bit blob both by "
      "call case cast char character check collate columns conflict content cross cube cursor datetime dec decimal "
      "declare default delete desc distinct distinctrow div do document double else elseif elsif end enum escape "
      "except exists false fetch filter first float for force foreach from full group grouping groups having "
      "high_priority if ignore ilike in index inner insert instead int integer intersect interval into is join key "
      "last lateral leading left like limit loop match materialized mediumint minus mod natural nchar next not null "
      "numeric nvarchar of offset on only operator or order outer over overlaps partition passing perform placing "
      "precision query range real recursive regexp repeat repeatable return returning reverse right rlike rollup row "
      "rows second select separator set sets similar smallint some sql_big_result sql_buffer_result sql_cache "
      "sql_small_result straight_join symmetric table tablesample text then time timestamp timestamptz timetz tinyint "
      "to trailing true union until update use using value values varbinary varbit varchar variadic varying when where "
      "while window with xor year zone");
  return keywords.contains(word);
}

}  // namespace cistern::sql
