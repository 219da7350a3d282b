#include "session/mysql/warnings.hpp"

#include <algorithm>

#include "protocol/mysql/answers.hpp"
#include "protocol/mysql/reply.hpp"
#include "sql/lexer.hpp"
#include "sql/tokens.hpp"

namespace cistern::session::mysql {
namespace {

namespace wire = protocol::mysql;

struct Page {
  std::uint64_t offset = 0;
  std::uint64_t size = UINT64_MAX;
};

// The client may have asked for results in UTF-16.
std::string as_ascii(std::string text) {
  std::erase(text, '\0');
  return text;
}

bool is_error(const std::vector<std::string>& row) { return as_ascii(row[0]) == "Error"; }

// Absent unless the statement ends here, or in a LIMIT of plain numbers.
std::optional<Page> read_limit(const sql::Tokens& tokens, std::size_t at) {
  const auto number = [&](std::size_t place) {
    return std::strtoull(std::string(tokens.text(place)).c_str(), nullptr, 10);
  };
  const std::size_t left = tokens.size() - at - (tokens.is(tokens.size() - 1, ";") ? 1 : 0);
  if (left == 0) return Page();
  if (!tokens.is(at, "limit") || tokens.has(sql::TokenKind::parameter) || tokens.kind(at + 1) != sql::TokenKind::number)
    return std::nullopt;
  if (left == 2) return Page{0, number(at + 1)};
  if (left != 4 || tokens.kind(at + 3) != sql::TokenKind::number) return std::nullopt;
  return tokens.is(at + 2, ",") ? Page{number(at + 1), number(at + 3)} : Page{number(at + 3), number(at + 1)};
}

std::string encode_row(const std::vector<std::string>& row, bool is_binary) {
  std::string payload(is_binary ? 2 : 0, '\0');
  wire::put_string(payload, row[0]);
  is_binary ? protocol::put_little_endian(payload, std::strtoull(as_ascii(row[1]).c_str(), nullptr, 10), 4)
            : wire::put_string(payload, row[1]);
  wire::put_string(payload, row[2]);
  return payload;
}

// FROM also stands inside some functions' brackets.
bool has_from_clause(const sql::Tokens& tokens, std::size_t at, std::size_t end) {
  const bool is_query = at == 0 || tokens.is_any(at, {"select", "with"});
  for (; at < end && !tokens.is(at, ";"); at = tokens.after(at)) {
    if (is_query && tokens.is(at, "from") && !tokens.is(at + 1, "dual")) return true;
    if (tokens.is(at, "(") && has_from_clause(tokens, at + 1, tokens.after(at) - 1)) return true;
  }
  return false;
}

}  // namespace

bool begins_by_opening_table(const policy::Statement& statement) {
  const sql::Tokens tokens(statement.text, statement.syntax);
  if (!tokens.readable()) return false;
  // Most SHOW statements are queries of information_schema.
  if (tokens.is(0, "show")) {
    return !tokens.is_any(1, {"warnings", "errors", "count", "grants", "processlist", "master", "slave", "replica"});
  }
  return tokens.is_any(0, {"insert", "replace", "update", "delete", "load", "describe", "desc"}) ||
         has_from_clause(tokens, 0, tokens.size());
}

bool is_repeatable_setting(const policy::Statement& statement) {
  // It is run again under the settings that it has made, so it may use no variable, call or parameter.
  return statement.planned->plan.session.kind == analysis::SessionStatement::Kind::setting &&
         sql::is_plain_text(statement.text) && statement.text.find_first_of("@(?") == std::string_view::npos;
}

SavedWarnings::SavedWarnings(std::string_view reply, std::uint64_t capabilities, std::uint64_t total) : total_(total) {
  wire::Reply follower(wire::Reply::Shape::results, capabilities);
  for (auto packet = wire::peek(reply); packet && packet->complete(); packet = wire::peek(reply)) {
    reply.remove_prefix(packet->size);
    const wire::Reply::Part kind = follower.next(*packet);
    if (kind == wire::Reply::Part::row) {
      std::optional<std::vector<std::string>> row = wire::decode_row(packet->payload());
      if (row && row->size() == 3) rows_.push_back(std::move(*row));
      continue;
    }
    Part& part = follower.done() ? end_ : head_.emplace_back();
    part.payload = packet->payload();
    if (kind == wire::Reply::Part::ending) part.status_offset = follower.ending().status_offset;
  }
}

OwnValues::Conditions SavedWarnings::counts() const {
  return {std::max<std::uint64_t>(total_, rows_.size()),
          static_cast<std::uint64_t>(std::ranges::count_if(rows_, is_error))};
}

std::optional<std::string> SavedWarnings::show(const policy::Statement& statement, Form form) const {
  const sql::Tokens tokens(statement.text, statement.syntax);
  std::optional<Page> page = tokens.is_any(1, {"warnings", "errors"}) ? read_limit(tokens, 2) : std::nullopt;
  if (!page) return std::nullopt;
  std::string reply;
  std::uint8_t sequence = 1;
  std::string status;
  protocol::put_little_endian(status, form.status, 2);
  const auto add = [&](Part part) {
    if (part.status_offset) part.payload.replace(*part.status_offset, status.size(), status);
    reply += wire::frame(sequence++, part.payload);
  };
  std::ranges::for_each(head_, add);
  for (std::uint64_t index = 0; const std::vector<std::string>& row : rows_) {
    if (tokens.is(1, "errors") && !is_error(row)) continue;
    if (index >= page->offset && index - page->offset < page->size) add({encode_row(row, form.is_binary)});
    ++index;
  }
  add(end_);
  return reply;
}

}  // namespace cistern::session::mysql
