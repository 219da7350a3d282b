#include "sql/cursor.hpp"

#include <utility>

#include "sql/words.hpp"

namespace cistern::sql {
namespace {

bool is_reserved(std::string_view word, bool mysql) {
  static const WordSet common(
      "all and as asc binary both case check collate column constraint create cross current_date current_time "
      "current_timestamp current_user default desc distinct else false fetch for foreign from grant group having in "
      "inner into is join leading left like limit localtime localtimestamp natural not null on or order outer primary "
      "references right select table then to trailing true union unique using when where with");
  static const WordSet postgres(
      "analyse analyze any array asymmetric authorization cast collation concurrently current_catalog current_role "
      "current_schema deferrable do end except freeze full ilike initially intersect isnull lateral notnull offset "
      "only overlaps placing returning session_user similar some symmetric tablesample user variadic verbose window");
  // Those that both MySQL and MariaDB reserve.
  static const WordSet both_mysqls(
      "between by call delete distinctrow div drop elseif exists force high_priority if ignore index insert interval "
      "key lock loop low_priority match mod partition procedure regexp repeat replace return rlike separator set "
      "straight_join update use values while xor");
  return common.contains(word) || (mysql ? both_mysqls : postgres).contains(word);
}

}  // namespace

std::size_t Cursor::position(std::size_t ahead) const {
  std::size_t at = at_ + ahead;
  if (at_ < gap_begin_ && at >= gap_begin_) at += gap_end_ - gap_begin_;
  return at < end_ ? at : tokens_->size();
}

bool Cursor::is_identifier(std::size_t ahead) const { return is_name(ahead) && !is_reserved(word(ahead), mysql()); }

std::string_view Cursor::advance() {
  require(!at_end());
  const std::string_view text = tokens_->text(at_);
  move_to(at_ + 1);
  return text;
}

void Cursor::skip() {
  require(!at_end());
  move_to(tokens_->after(at_));
}

bool Cursor::accept(std::string_view wanted) {
  if (!is(wanted)) return false;
  advance();
  return true;
}

bool Cursor::accept_any(Words choices) {
  if (!is_any(choices)) return false;
  advance();
  return true;
}

bool Cursor::accept_all(Words sequence) {
  std::size_t count = 0;
  for (const std::string_view wanted : sequence) {
    if (!is(wanted, count++)) return false;
  }
  while (count-- > 0) advance();
  return true;
}

void Cursor::skip_any(Words choices) {
  while (is_any(choices)) advance();
}

void Cursor::skip_brackets() {
  require(is("("));
  skip();
}

std::string Cursor::take_identifier() {
  require(is_identifier());
  return take_label();
}

std::string Cursor::take_label() {
  require(is_name());
  std::string name = tokens_->name(at_);
  advance();
  return name;
}

Name Cursor::take_name() {
  Name result{.name = take_label()};
  while (is(".") && is_name(1)) {
    advance();
    result.outer_qualifier = std::exchange(result.qualifier, std::exchange(result.name, take_label()));
  }
  return result;
}

std::vector<std::string> Cursor::take_identifiers() {
  std::vector<std::string> names;
  expect("(");
  do names.push_back(take_label());
  while (accept(","));
  expect(")");
  return names;
}

std::string_view Cursor::take_string() {
  require(is_string());
  return advance();
}

Cursor Cursor::take_until(Words stops) {
  Cursor part = *this;
  while (!ends_statement() && !is_any(stops)) skip();
  part.end_ = std::min(at_, end_);
  return part;
}

Cursor Cursor::take_brackets() {
  require(is("("));
  Cursor inside = *this;
  inside.end_ = tokens_->after(at_) - 1;
  inside.move_to(at_ + 1);
  skip();
  return inside;
}

void Cursor::leave_out(std::size_t begin, std::size_t end) {
  gap_begin_ = begin;
  gap_end_ = end;
  move_to(at_);
}

}  // namespace cistern::sql
