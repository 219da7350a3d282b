#include "sql/tokens.hpp"

#include <algorithm>
#include <charconv>

#include "sql/words.hpp"

namespace cistern::sql {
namespace {

constexpr std::size_t longest_postgres_name = 63;
constexpr std::size_t most_tracked_gates = 16;

// Every supported server runs comments for MySQL before 5.7. MariaDB skips the later ones.
bool always_runs(std::string_view gate) {
  return gate == "/*!" || (gate.starts_with("/*!") && gate.size() == 8 && gate.substr(3) < "50700");
}

std::string unquoted(std::string_view text) {
  std::string name;
  for (std::size_t at = 1; at + 1 < text.size(); ++at) {
    name += text[at];
    if (text[at] == text.front()) ++at;
  }
  return name;
}

}  // namespace

Tokens::Tokens(std::string_view text, const Syntax& syntax, unsigned skipped_gates)
    : text_(text), folded_(folded(text)), syntax_(syntax) {
  Lexer lexer(text, syntax);
  bool skipping = false;
  for (Lexeme lexeme = lexer.next(); lexeme.kind != TokenKind::end; lexeme = lexer.next()) {
    if (lexeme.kind == TokenKind::invalid) return;
    if (lexeme.kind == TokenKind::gate) {
      skipping = skips_gate(text.substr(lexeme.begin, lexeme.end - lexeme.begin), skipped_gates);
    } else if (lexeme.kind == TokenKind::gate_end) {
      skipping = false;
    } else if (lexeme.kind != TokenKind::hint && !skipping) {
      add(lexeme);
    }
  }
  readable_ = pair_brackets();
}

bool Tokens::skips_gate(std::string_view gate, unsigned skipped_gates) {
  has_gates_ = true;
  if (always_runs(gate)) return false;
  const auto bit = static_cast<std::size_t>(std::ranges::find(doubtful_gates_, gate) - doubtful_gates_.begin());
  if (bit == doubtful_gates_.size() && bit < most_tracked_gates) doubtful_gates_.push_back(gate);
  return ((skipped_gates >> bit) & 1U) != 0;
}

void Tokens::add(const Lexeme& lexeme) {
  Token token{lexeme.kind, static_cast<std::uint32_t>(lexeme.begin),
              static_cast<std::uint32_t>(lexeme.end - lexeme.begin), 0};
  if (token.kind == TokenKind::word && is(tokens_.size() - 1, ".")) {
    token.kind = TokenKind::member;
  } else if (token.kind == TokenKind::string || token.kind == TokenKind::number) {
    token.link = literals_++;
  } else if (token.kind == TokenKind::parameter && mysql()) {
    token.link = parameters_++;
  } else if (token.kind == TokenKind::parameter) {
    std::from_chars(text_.data() + lexeme.begin + 1, text_.data() + lexeme.end, token.link);
    --token.link;
  }
  tokens_.push_back(token);
}

bool Tokens::pair_brackets() {
  std::vector<std::size_t> open;
  for (std::size_t at = 0; at < tokens_.size(); ++at) {
    if (tokens_[at].kind != TokenKind::symbol) continue;
    const char symbol = text_[tokens_[at].offset];
    if (symbol == '(' || symbol == '[' || symbol == '{') {
      open.push_back(at);
    } else if (symbol == ')' || symbol == ']' || symbol == '}') {
      if (open.empty() || is(open.back(), "(") != (symbol == ')')) return false;
      tokens_[open.back()].link = static_cast<std::uint32_t>(at);
      open.pop_back();
    }
  }
  return open.empty();
}

std::string_view Tokens::text(Range range) const {
  if (range.empty() || range.end > tokens_.size()) return {};
  const Token& last = tokens_[range.end - 1];
  return text_.substr(tokens_[range.begin].offset, last.offset + last.size - tokens_[range.begin].offset);
}

std::string_view Tokens::word(std::size_t at) const {
  const TokenKind found = kind(at);
  if (found != TokenKind::word && found != TokenKind::symbol && found != TokenKind::variable) return {};
  return {folded_.data() + tokens_[at].offset, tokens_[at].size};
}

bool Tokens::is_any(std::size_t at, std::initializer_list<std::string_view> choices) const {
  return one_of(word(at), choices);
}

bool Tokens::is_name(std::size_t at) const {
  const TokenKind found = kind(at);
  return found == TokenKind::word || found == TokenKind::member || found == TokenKind::quoted ||
         found == TokenKind::ambiguous;
}

bool Tokens::is_plain_name(std::size_t at) const { return is_name(at) && !is_keyword(word(at)); }

std::string Tokens::name(std::size_t at) const {
  if (!is_name(at)) return {};
  const bool bare = kind(at) == TokenKind::word || kind(at) == TokenKind::member;
  if (mysql()) return bare ? std::string(text(at)) : unquoted(text(at));
  std::string result = bare ? folded(text(at)) : unquoted(text(at));
  if (result.size() > longest_postgres_name) {
    std::size_t size = longest_postgres_name;
    while (size > 0 && (static_cast<unsigned char>(result[size]) & 0xC0U) == 0x80U) --size;
    result.resize(size);
  }
  return result;
}

std::string Tokens::folded_name(std::size_t at) const { return folded(name(at)); }

QualifiedName Tokens::qualified_name(std::size_t at) const {
  if (!is_name(at)) return {.range = {at, at}};
  std::size_t last = at;
  while (is(last + 1, ".") && is_name(last + 2)) last += 2;
  return {last == at ? std::string() : name(last - 2), name(last), {at, last + 1}};
}

std::size_t Tokens::after(std::size_t at) const {
  return kind(at) == TokenKind::symbol && tokens_[at].link != 0 ? tokens_[at].link + 1 : at + 1;
}

std::size_t Tokens::skip(std::size_t at, std::initializer_list<std::string_view> words) const {
  while (is_any(at, words)) ++at;
  return at;
}

std::size_t Tokens::find(Range range, std::initializer_list<std::string_view> words) const {
  for (std::size_t at = range.begin; at < range.end; at = after(at)) {
    if (is_any(at, words)) return at;
  }
  return range.end;
}

std::vector<Range> Tokens::split(Range range, std::string_view separator) const {
  std::vector<Range> parts;
  while (!range.empty()) {
    const std::size_t end = find(range, {separator});
    parts.push_back({range.begin, end});
    range.begin = end + 1;
  }
  return parts;
}

}  // namespace cistern::sql
