#include "sql/digest.hpp"

#include "protocol/hash.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

// A bracket after one of these has a space before it. Rules name digests, so the list must not change.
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

bool is_value(const Tokens& tokens, std::size_t at) {
  const TokenKind kind = tokens.kind(at);
  const bool quoted_variable = kind == TokenKind::variable && !chars::is(tokens.text(at).back(), chars::name_part);
  return kind == TokenKind::string || kind == TokenKind::number || kind == TokenKind::parameter ||
         kind == TokenKind::ambiguous || quoted_variable;
}

bool is_flat_list(const Tokens& tokens, std::size_t begin, std::size_t end) {
  for (std::size_t at = begin; at < end; ++at) {
    const bool plain = is_value(tokens, at) || tokens.is(at - 1, "::") ||
                       tokens.is_any(at, {",", "-", "+", "::", "null", "default", "true", "false"});
    if (!plain) return false;
  }
  return begin < end;
}

// The end of the run of values that opens at `at`, or `at` if none does.
std::size_t past_list(const Tokens& tokens, std::size_t at) {
  if (!tokens.readable() || !tokens.is_any(at, {"(", "["})) return at;
  if (tokens.is_any(at - 1, {"values", "value"})) {
    std::size_t end = tokens.after(at);
    while (tokens.is(end, ",") && tokens.is(end + 1, "(")) end = tokens.after(end + 1);
    return end;
  }
  if (!tokens.is_any(at - 1, {"in", "array"})) return at;
  for (std::size_t item = at + 1; item + 1 < tokens.after(at); item = tokens.after(item)) {
    const bool is_row = tokens.is(item, "(");
    if (!is_flat_list(tokens, is_row ? item + 1 : item, is_row ? tokens.after(item) - 1 : item + 1)) return at;
  }
  return tokens.after(at);
}

bool wants_space(const Tokens& tokens, std::size_t at) {
  if (at == 0 || tokens.is_any(at, {",", ")", "]", "[", ".", ";", "::"})) return false;
  if (tokens.is_any(at - 1, {"(", "[", ".", "::"})) return false;
  return !tokens.is(at, "(") || !tokens.is_name(at - 1) || is_keyword(tokens.word(at - 1)) || tokens.is(at - 2, "into");
}

bool follows_space(const Tokens& tokens, std::size_t at) {
  return at > 0 && at < tokens.size() && tokens.text(at - 1).end() != tokens.text(at).begin();
}

bool is_arithmetic(const Tokens& tokens, std::size_t at) { return tokens.is_any(at, {"+", "-", "*", "/", "%"}); }

// ProxySQL drops what it takes for a number's sign, which includes the operator of `a + 1`.
bool is_taken_for_sign(const Tokens& tokens, std::size_t at) {
  if (!tokens.is_any(at, {"-", "+"}) || is_value(tokens, at - 1) || tokens.is(at - 1, ")")) return false;
  if (tokens.is_name(at - 1)) return follows_space(tokens, at);
  return is_value(tokens, at + 1) || follows_space(tokens, at + 1);
}

bool keeps_space(const Tokens& tokens, std::size_t at) {
  if (!follows_space(tokens, at) || tokens.is_any(at, {",", ")"}) || tokens.is_any(at - 1, {",", "("})) return false;
  return !(is_arithmetic(tokens, at - 1) && is_value(tokens, at)) &&
         !(is_value(tokens, at - 1) && is_arithmetic(tokens, at));
}

// ProxySQL shows the first three of a run of values, from an opening bracket up to the next closing one.
class ValueRun {
 public:
  void write_value(bool is_item, std::string& text) {
    constexpr std::size_t shown = 3;
    length_ = in_brackets_ && is_item ? length_ + 1 : 0;
    if (length_ > shown + 1) return text.pop_back();  // Its comma.
    text += length_ <= shown ? "?" : "...";
  }
  void write_other(std::string_view token, std::string& text) {
    if (token != ",") length_ = 0;
    if (token == "(" || token == ")") in_brackets_ = token == "(";
    text += token;
  }

 private:
  std::size_t length_ = 0;
  bool in_brackets_ = false;
};

// At the start of a character.
std::string cut(std::string text, std::size_t longest) {
  if (text.size() <= longest) return text;
  while (longest > 0 && (static_cast<unsigned char>(text[longest]) & 0xC0U) == 0x80U) --longest;
  return text.substr(0, longest);
}

}  // namespace

Digest digest_of(const Tokens& tokens) {
  std::size_t last = tokens.size();
  while (tokens.is(last - 1, ";")) --last;
  std::string text;
  for (std::size_t at = 0; at < last;) {
    if (wants_space(tokens, at)) text += ' ';
    if (const std::size_t end = past_list(tokens, at); end != at) {
      text += tokens.is(at, "(") ? "(...)" : "[...]";
      at = end;
    } else {
      text += is_value(tokens, at) ? "?" : tokens.text(at);
      ++at;
    }
  }
  if (!tokens.readable()) text += text.empty() ? "..." : " ...";
  const std::uint64_t hashed = protocol::hash(folded(text));
  return {hashed, cut(std::move(text), longest_digest_text)};
}

std::string proxysql_text(const Tokens& tokens, std::size_t longest) {
  std::size_t last = tokens.size();
  while (tokens.is(last - 1, ";")) --last;
  std::string text;
  ValueRun run;
  for (std::size_t at = 0; at < last && text.size() <= longest; ++at) {
    if (keeps_space(tokens, at)) text += ' ';
    if (is_value(tokens, at)) {
      run.write_value((text.ends_with(',') || text.ends_with('(')) && tokens.is_any(at + 1, {",", ")"}), text);
    } else if (!is_taken_for_sign(tokens, at)) {
      run.write_other(tokens.text(at), text);
    }
  }
  if (!tokens.readable()) text += text.empty() ? "..." : " ...";
  return cut(std::move(text), longest);
}

}  // namespace cistern::sql
