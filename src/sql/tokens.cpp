#include "sql/tokens.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "sql/list_items.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

constexpr std::size_t longest_postgres_name = 63;
constexpr std::size_t most_tracked_gates = 16;
constexpr std::size_t most_unabridged_tokens = 32'768;
constexpr std::size_t most_tokens = 500'000;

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

Tokens::Tokens(std::string_view text, const Syntax& syntax, unsigned skipped_gates) : text_(text), syntax_(syntax) {
  Lexer lexer(text, syntax);
  bool skipping = false;
  for (Lexeme lexeme = lexer.next(); lexeme.kind != TokenKind::end; lexeme = lexer.next()) {
    if (lexeme.kind == TokenKind::invalid) return;
    if (lexeme.kind == TokenKind::gate) {
      skipping = skips_gate(text.substr(lexeme.begin, lexeme.end - lexeme.begin), skipped_gates);
    } else if (lexeme.kind == TokenKind::gate_end) {
      skipping = false;
    } else if (lexeme.kind != TokenKind::hint && !skipping) {
      if (!add(lexeme)) return;
      if (size() > most_unabridged_tokens && is(size() - 1, ",") && !abridge_list(lexer)) return;
    }
  }
  readable_ = open_brackets_.empty();
}

bool Tokens::skips_gate(std::string_view gate, unsigned skipped_gates) {
  has_gates_ = true;
  if (always_runs(gate)) return false;
  const auto bit = static_cast<std::size_t>(std::ranges::find(doubtful_gates_, gate) - doubtful_gates_.begin());
  if (bit == doubtful_gates_.size() && bit < most_tracked_gates) doubtful_gates_.push_back(gate);
  return ((skipped_gates >> bit) & 1U) != 0;
}

bool Tokens::add(const Lexeme& lexeme) {
  Token token{lexeme.kind, static_cast<std::uint32_t>(lexeme.begin),
              static_cast<std::uint32_t>(lexeme.end - lexeme.begin), 0};
  if (token.kind == TokenKind::word && is(size() - 1, ".")) {
    token.kind = TokenKind::member;
  } else if (token.kind == TokenKind::word || token.kind == TokenKind::variable) {
    token.link = static_cast<std::uint32_t>(folded_.size());
    folded_ += folded(text_.substr(token.offset, token.size));
  } else if (token.kind == TokenKind::string || token.kind == TokenKind::number) {
    token.link = literals_++;
  } else if (token.kind == TokenKind::parameter && mysql()) {
    token.link = parameters_++;
  } else if (token.kind == TokenKind::parameter) {
    std::from_chars(text_.data() + lexeme.begin + 1, text_.data() + lexeme.end, token.link);
    --token.link;
  }
  kinds_ |= 1U << static_cast<unsigned>(token.kind);
  tokens_.push_back(token);
  return size() <= most_tokens && (token.kind != TokenKind::symbol || pair_bracket(text_[token.offset]));
}

bool Tokens::pair_bracket(char symbol) {
  const auto at = static_cast<std::uint32_t>(size() - 1);
  if (symbol == '(' || symbol == '[' || symbol == '{') {
    open_brackets_.push_back(at);
  } else if (symbol == ')' || symbol == ']' || symbol == '}') {
    if (open_brackets_.empty() || is(open_brackets_.back(), "(") != (symbol == ')')) return false;
    tokens_[open_brackets_.back()].link = at;
    open_brackets_.pop_back();
  }
  return open_brackets_.size() <= deepest_nesting;
}

bool Tokens::abridge_list(Lexer& lexer) {
  std::set<std::string> seen;
  std::string shape;
  for (Lexer ahead = lexer;; lexer = ahead) {
    const std::optional<ListItem> item = read_list_item(ahead, text_, shape);
    if (!item) return true;
    if (seen.insert(shape).second) {
      for (std::size_t left = item->tokens; left > 0; --left) {
        if (!add(lexer.next())) return false;
      }
    } else {
      abridged_ = true;
      literals_ += item->literals;
      parameters_ += item->parameters;
    }
  }
}

std::string_view Tokens::text(std::size_t begin, std::size_t end) const {
  if (begin >= end || end > size()) return {};
  const Token& last = tokens_[end - 1];
  return text_.substr(tokens_[begin].offset, last.offset + last.size - tokens_[begin].offset);
}

std::string_view Tokens::word(std::size_t at) const {
  const TokenKind found = kind(at);
  if (found == TokenKind::symbol) return {text_.data() + tokens_[at].offset, tokens_[at].size};
  if (found != TokenKind::word && found != TokenKind::variable) return {};
  return {folded_.data() + tokens_[at].link, tokens_[at].size};
}

bool Tokens::is_any(std::size_t at, std::initializer_list<std::string_view> choices) const {
  return one_of(word(at), choices);
}

bool Tokens::is_name(std::size_t at) const {
  const TokenKind found = kind(at);
  return found == TokenKind::word || found == TokenKind::member || found == TokenKind::quoted ||
         found == TokenKind::ambiguous;
}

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

std::size_t Tokens::after(std::size_t at) const {
  return kind(at) == TokenKind::symbol && tokens_[at].link != 0 ? tokens_[at].link + 1 : at + 1;
}

}  // namespace cistern::sql
